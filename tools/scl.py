"""`make docs` runs this, to write plc/flotdose.scl for TIA Portal from plc/flotdose.st."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "deploy" / "plc" / "flotdose.st"
HEADING = """\
// An external source for TIA Portal, for the S7-1200 and S7-1500. It has not been tried there.
// It is generated from flotdose.st by tools/scl.py, so make changes there.

"""
PARAMETERS = {"LIMIT": ("MN", "IN", "MX"), "MIN": ("IN1", "IN2")}
"""SCL wants the arguments of a function by name, if it has several."""
OPTIMISED = "{ S7_Optimized_Access := 'TRUE' }"
"""Only such a block can retain some of its variables and not others."""
RENAMED = {"counter": "sample_count"}
"""COUNTER is a data type in STEP 7."""


def scl(text: str) -> str:
    block = r"FUNCTION_BLOCK (\w+)\n((?:VAR.*?END_VAR\n)+)(.*?)(?=END_FUNCTION_BLOCK)"
    return HEADING + re.sub(block, _block, text, flags=re.S)


def _block(block: re.Match[str]) -> str:
    name, declarations, body = block.groups()
    local = set(re.findall(r"(?m)^ +(\w+) : ", declarations))

    def renamed(word: re.Match[str], prefix: str) -> str:
        return prefix + RENAMED.get(word[0], word[0]) if word[0] in local else word[0]

    words = re.compile(r"\(\*.*?\*\)|\w+")  # A comment is one word, which stays as it is.
    declarations = words.sub(lambda word: renamed(word, ""), declarations)
    body = _with_names(words.sub(lambda word: renamed(word, "#"), body))
    return f'FUNCTION_BLOCK "{name}"\n{OPTIMISED}\n{declarations}BEGIN\n{body}'


def _with_names(body: str) -> str:
    """No argument of these calls has brackets of its own."""

    def call(found: re.Match[str]) -> str:
        pairs = zip(PARAMETERS[found[1]], found[2].split(", "), strict=True)
        return f"{found[1]}({', '.join(f'{name} := {value}' for name, value in pairs)})"

    return re.sub(rf"\b({'|'.join(PARAMETERS)})\(([^()]*)\)", call, body)


if __name__ == "__main__":
    SOURCE.with_suffix(".scl").write_text(scl(SOURCE.read_text("ascii")), "ascii")
