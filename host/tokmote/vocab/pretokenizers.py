"""The pre-tokenizers that a GGUF can name in `tokenizer.ggml.pre`, as llama.cpp runs them.

A pre-tokenizer cuts text into pre-tokens, roughly words, by regular expressions. BPE never merges
across a cut.
"""

from dataclasses import dataclass, replace

from tokmote.vocab.source import Kind, Lines

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
DIGIT_PATTERN = r"\p{N}"

# Both cases are spelled out, because (?i:...) would also match U+017F, the long s.
CONTRACTION = r"(?:'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL]))"
JSON_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"  # the same rule, as a tokenizer.json has it

_THREE_DIGITS = r"\p{N}{1,3}"
_BEFORE_WORD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def _llama3_pattern(digits: str, *, marks: bool = False) -> str:
    """Return Llama 3's pattern, with this rule for digits. With `marks`, accents are letters."""
    letters = r"\p{L}\p{M}" if marks else r"\p{L}"
    word = _BEFORE_WORD + (f"[{letters}]+" if marks else f"{letters}+")
    return rf"{CONTRACTION}|{word}|{digits}| ?[^\s{letters}\p{{N}}]+[\r\n]*|{_SPACES}"


def _cased_pattern(digits: str, suffix: str = "") -> str:
    """Return a pattern in which a capital starts a word. llama.cpp sees case in ASCII only."""
    upper, lower = r"(?:(?![a-z])[\p{L}\p{M}])", r"(?:(?![A-Z])[\p{L}\p{M}])"
    word = f"{_BEFORE_WORD}{upper}*{lower}+{suffix}|{_BEFORE_WORD}{upper}+{lower}*{suffix}"
    return rf"{word}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


# In llama.cpp, a range of characters never matches a non-ASCII space.
_DEEPSEEK_SCRIPTS = r"(?:(?!\s)[\u0800-\u9fa5\uac00-\ud7ff])+"
_DEEPSEEK_CASED_WORD = (
    r"\s?(?:(?![\u0560-\u0588\u10c7-\u10ff\u1c80-\u1c88\u2d00-\u2d2d\ua790-\ua7fa\uab30-\uab68"
    "\U00010570-\U000105bc\U00016e40-\U0001df2a"
    r"])[\p{Lu}\p{Ll}\p{Lt}])+"
)
_DEEPSEEK_LLM = (
    r"[\r\n]",
    _DEEPSEEK_CASED_WORD,
    r"\s?[!-/:-~\u2018-\u201f\u3001\u3002\uff01-\uff0f\uff1a-\uff5e]+",
    r"\s+$",
    _DEEPSEEK_SCRIPTS,
    r"\p{N}+",
)
_DEEPSEEK_CODER = (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_SCRIPTS, DIGIT_PATTERN)
_DEEPSEEK_V3 = (
    _THREE_DIGITS,
    r"[\u3040-\u30ff\u4e00-\u9fa5]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|"
    + _SPACES,
)
_FALCON = (r"[\p{P}$+<=>^~|`]+", GPT2_PATTERN, "[0-9]{3}")


@dataclass(frozen=True)
class PreTokenizer:
    patterns: tuple[str, ...] = ()  # applied in turn, each to the pre-tokens of the last
    kind: Kind = Kind.BYTE_BPE
    lines: Lines = Lines.JOINED
    ignore_merges: bool = False
    add_bos: bool = False


_LLAMA3 = PreTokenizer((_llama3_pattern(_THREE_DIGITS),))
_GPT4O = PreTokenizer((_cased_pattern(_THREE_DIGITS, f"{CONTRACTION}?"),))
_TEKKEN = PreTokenizer((_cased_pattern(DIGIT_PATTERN),), ignore_merges=True, add_bos=True)

_FAMILIES = {
    PreTokenizer((GPT2_PATTERN,)): "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum exaone4 "
    "trillion granite-docling modern-bert roberta-bpe jina-es jina-de jina-v1-en jina-v2-es "
    "jina-v2-de jina-v2-code",
    PreTokenizer((DIGIT_PATTERN, GPT2_PATTERN)): "smollm starcoder refact codeshell exaone "
    "minerva-7b command-r mellum2",
    PreTokenizer((_llama3_pattern(DIGIT_PATTERN),)): "qwen2 deepseek-r1-qwen kormo f2llmv2 "
    "domyn-edge hunyuan grok-2 solar-open stablelm2 megrez",
    PreTokenizer((_llama3_pattern(DIGIT_PATTERN, marks=True),)): "qwen35",
    _LLAMA3: "smaug-bpe dbrx chatglm-bpe",
    replace(_LLAMA3, ignore_merges=True): "glm4 glm5",
    replace(_LLAMA3, ignore_merges=True, add_bos=True): "llama3 llama-v3 llama-bpe falcon3 "
    "falcon-h1 midm-2.0 jina-v5-nano lfm2",
    _GPT4O: "gpt-4o llama4 kanana2 talkie minimax-m2",
    replace(_GPT4O, ignore_merges=True): "inkling2 granite-embed-multi-97m",
    _TEKKEN: "tekken pixtral nemotron-3.5-embed",
    PreTokenizer(_DEEPSEEK_LLM): "deepseek-llm",
    PreTokenizer(_DEEPSEEK_CODER): "deepseek-coder",
    PreTokenizer(_DEEPSEEK_V3): "deepseek-v3 hunyuan-dense hy_v4 joyai-llm",
    PreTokenizer(_FALCON): "falcon",
    PreTokenizer(kind=Kind.CHAR_BPE, lines=Lines.WHOLE_BREAKS): "gemma4 granite-embed-multi-311m",
    PreTokenizer(kind=Kind.CHAR_BPE, lines=Lines.APART): "sarvam-moe domyn-small",
}

PRE_TOKENIZERS = {name: family for family, names in _FAMILIES.items() for name in names.split()}
