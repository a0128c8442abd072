"""Which tokens are control tokens and which end generation, as llama.cpp decides on loading."""

from collections.abc import Mapping, Sequence

from tokmote.vocab.source import SPECIAL, Attribute

_END_SPELLINGS = (
    "<|eot_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> "
    "<|endoftext|> </s> <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> "
    "<eos> <turn|> <|tool_response> <\uff5cend▁of▁sentence\uff5c> [e~[ <|ifm|im_end|>"
)

# If the source gives a fill-in-the-middle role no id, a token with one of these spellings gets it.
_ROLE_SPELLINGS = {
    "fim_pre": "<|fim_prefix|> <fim-prefix> <fim_prefix> <\uff5cfim▁begin\uff5c> <PRE> ▁<PRE> "
    "<|code_prefix|> <|prefix|> <|plamo:fim_prefix|>",
    "fim_suf": "<|fim_suffix|> <fim-suffix> <fim_suffix> <\uff5cfim▁hole\uff5c> <SUF> ▁<SUF> "
    "<|code_suffix|> <|suffix|> <|plamo:fim_suffix|>",
    "fim_mid": "<|fim_middle|> <fim-middle> <fim_middle> <\uff5cfim▁end\uff5c> <MID> ▁<MID> "
    "<|code_middle|> <|middle|> <|plamo:fim_middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}

ROLES = ("eos", "eot", "eom", *_ROLE_SPELLINGS)
_ENDING_ROLES = ("eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep")

# The markers of gpt-oss's chat format, which llama.cpp always shows in the output.
_HARMONY_MARKERS = "<|channel|> <|message|> <|start|> <|constrain|>"


def assign_roles(
    texts: Sequence[str], stored: Sequence[Attribute], roles: Mapping[str, int]
) -> list[Attribute]:
    """Return the attributes as llama.cpp rewrites them. `roles` has the source's own ids."""
    attributes = list(stored)
    ids = {text: token for token, text in enumerate(texts)}

    def spelled(spellings: str) -> list[int]:
        return sorted(ids[text] for text in spellings.split() if text in ids)

    role_ids = dict(roles)
    for role, spellings in _ROLE_SPELLINGS.items():
        if role not in role_ids and (found := spelled(spellings)):
            role_ids[role] = found[0]
            attributes[found[0]] |= Attribute.CONTROL
    for token, text in enumerate(texts):
        if "unused" in text and Attribute.CONTROL in attributes[token]:
            attributes[token] |= Attribute.UNUSED
    for token in spelled(_END_SPELLINGS):
        attributes[token] |= Attribute.CONTROL | Attribute.END
    for token in spelled(_HARMONY_MARKERS):
        attributes[token] = Attribute.USER_DEFINED
    for role in role_ids.keys() & _ENDING_ROLES:
        attributes[role_ids[role]] |= Attribute.END
    _exempt_false_ends(attributes, ids)
    return attributes


def mark_ends(texts: Sequence[str], stored: Sequence[Attribute]) -> list[Attribute]:
    """Return the attributes, with END on each special token at which llama.cpp would stop.

    This is the one part of `assign_roles` that cannot change how a text is tokenized.
    """
    rewritten = assign_roles(texts, stored, {})
    return [
        old | Attribute.END if new is not old and Attribute.END in new and old & SPECIAL else old
        for old, new in zip(stored, rewritten, strict=True)
    ]


def _exempt_false_ends(attributes: list[Attribute], ids: Mapping[str, int]) -> None:
    """Unmark <|end|> and </s> where other tokens show that they do not end generation."""
    texts = ids.keys()
    if (
        "<|end|>" in ids
        and texts & {"<|call|>", "<|calls|>"}
        and texts & {"<|return|>", "<|flush|>"}
    ):
        attributes[ids["<|end|>"]] = Attribute.USER_DEFINED
    if "</s>" in ids and texts & {"<|tool_response>", '<rfl:parameter name="'}:
        attributes[ids["</s>"]] = Attribute.NORMAL


def strip_after_specials(texts: Sequence[str], attributes: Sequence[Attribute]) -> list[Attribute]:
    """Apply Phi-3's rule: most special tokens drop the whitespace that follows them."""
    exempt = ("<unk>", "<s>", "<|endoftext|>")
    return [
        attribute | Attribute.RSTRIP if attribute & SPECIAL and text not in exempt else attribute
        for text, attribute in zip(texts, attributes, strict=True)
    ]
