"""A suite of one short case, for tests that need something to replay."""


def write_small_suite(folder, vocab, steps):
    """Writes suite.toml, and beside it vocab.tkv."""
    vocab.save(folder / "vocab.tkv")
    case = f'name = "talk"\ntext = "hello"\nsteps = {steps}\ngrammar = "root ::= [a-z]+"\n'
    head = 'version = 1\nvocab = "vocab.tkv"\ncount = "steps"\n'
    (folder / "suite.toml").write_text(f"{head}[[case]]\n{case}")
