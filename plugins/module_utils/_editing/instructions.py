"""Describes the difference between two texts as manual editing steps."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from typing import Callable

from .diff import split_lines
from .preview import Instruction

Mask = Callable[[str], str]
_WORD_OR_CHARACTER = re.compile(r"[\w.:/-]+|.")


def build_instructions(path: str, before: str | None, after: str, mask: Mask) -> Iterator[Instruction]:
    """Yield the steps that turn `before` into `after`, last line first, so that no step shifts a later step's lines."""
    new_lines = split_lines(after)
    if before is None:
        yield Instruction(f"create {path} with", list(map(mask, new_lines)))
        return
    old_lines = split_lines(before)
    opcodes = difflib.SequenceMatcher(None, old_lines, new_lines).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in reversed(opcodes):
        lines = new_lines[new_start:new_end]
        span = f"line {old_end}" if old_end - old_start == 1 else f"lines {old_start + 1} to {old_end}"
        if tag == "insert":
            added_text = "\n".join(map(mask, lines)).strip("\n")
            yield Instruction(f"after line {old_start} of {path}, add", added_text.split("\n"))
        elif tag == "delete":
            yield Instruction(f"remove {span} of {path}")
        elif tag == "replace":
            masked_lines = list(map(mask, lines))
            inline_steps = []
            if masked_lines != lines and len(lines) == old_end - old_start:
                inline_steps = _describe_inline_edits(path, old_start + 1, old_lines[old_start:old_end], lines, mask)
            yield from inline_steps or [Instruction(f"replace {span} of {path} with", masked_lines)]


def _describe_inline_edits(
    path: str, first_line_number: int, old_lines: list[str], new_lines: list[str], mask: Mask
) -> list[Instruction]:
    """Return word-level steps for lines that `mask` hides in part, or no steps if any line has none."""
    instructions = []
    for index in reversed(range(len(old_lines))):
        location = f"in line {first_line_number + index} of {path}"
        line_instructions = _describe_inline_edit(location, old_lines[index], new_lines[index], mask)
        if not line_instructions:
            return []
        instructions += line_instructions
    return instructions


def _describe_inline_edit(location: str, old_line: str, new_line: str, mask: Mask) -> list[Instruction]:
    """Return the steps that turn `old_line` into `new_line`, or no steps if `mask` hides any of the new text."""
    old_words = _WORD_OR_CHARACTER.findall(old_line)
    new_words = _WORD_OR_CHARACTER.findall(new_line)
    opcodes = difflib.SequenceMatcher(None, old_words, new_words, autojunk=False).get_opcodes()
    instructions = []
    for tag, old_start, old_end, new_start, new_end in reversed(opcodes):
        if tag == "equal":
            continue
        column = len("".join(old_words[:old_start]))
        old_text = "".join(old_words[old_start:old_end])
        new_text = "".join(new_words[new_start:new_end])
        if mask(new_text) != new_text:
            return []
        # A unique string is easier to find than a column, so try the preceding word as context.
        preceding_word = "".join(re.findall(r"[\w.:/-]+\s*$", old_line[:column]))
        prefixes = [
            prefix
            for prefix in ("", preceding_word)
            if mask(prefix + old_text) == prefix + old_text and old_line.count(prefix + old_text) == 1
        ]
        if prefixes:
            action = f"replace '{prefixes[0]}{old_text}' with '{prefixes[0]}{new_text}'"
        elif old_text:
            action = f"replace characters {column + 1} to {column + len(old_text)} with '{new_text}'"
        else:
            action = f"insert '{new_text}' after character {column}"
        instructions.append(Instruction(f"{location}, {action}"))
    return instructions
