"""Shows how far a long command has come."""

import contextlib
from collections.abc import Callable, Iterator

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from tokmote.cli.console import note, stderr
from tokmote.support.display import one_line


@contextlib.contextmanager
def showing_progress(title: str, total: int) -> Iterator[Callable[[str], None]]:
    """Yield a function to call after each of `total` units of work, with a description.

    A terminal gets a progress bar. Anything else gets a line whenever the description changes.
    """
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    live = stderr.is_interactive
    with Progress(*columns, console=stderr, transient=True, disable=not live) as progress:
        task = progress.add_task(one_line(title), total=total)

        def advance(detail: str) -> None:
            description = one_line(f"{title}: {detail}")
            if not live and description != progress.tasks[0].description:
                note(description)
            progress.update(task, advance=1, description=description)

        yield advance
