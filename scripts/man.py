#!/usr/bin/env python3
"""Writes the man pages: of the calls from the headers' comments, and of the commands from --help.

Usage: scripts/man.py FOLDER VERSION HEADER... [TOOL]

A header is read as blocks between blank lines. A block is a comment, the declarations under it, or
both. The calls under one heading share a page, since their comments lean on each other.
"""

import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

CALL = re.compile(r"^(?:LULL_API|static inline|LULL_INLINE)\b[^;{]*?\b(lull_\w+)\(", re.M)
SCAFFOLD = re.compile(r'^(#(if|else|endif|include|define LULL_(\w+_H|API)\b).*|extern "C" {|})\n',
                      re.M)
TOKEN = re.compile(r"/\*.*?\*/|[{}]|\n\n+", re.S)


@dataclass
class Block:
    source: str
    comment: str
    code: str

    def calls(self) -> list[str]:
        return CALL.findall(self.code)


@dataclass
class Header:
    name: str
    about: str
    sections: dict[str, list[Block]]  # by heading; the first has none

    def page(self) -> str:
        return f"lull_{self.name}.h"

    def package(self) -> str:
        match = re.search(r"Link with (lull-\w+)", self.about)
        return match[1] if match else "lull"


def split(text: str) -> list[str]:
    """At blank lines outside comments and braces."""
    pieces, start, depth = [], 0, 0
    for token in TOKEN.finditer(text):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 and token[0].startswith("\n"):
            pieces.append(text[start:token.start()])
            start = token.end()
    return [piece.strip() for piece in [*pieces, text[start:]] if piece.strip()]


def parse_block(source: str) -> Block:
    match = re.match(r"/\*(.*?)\*/", source, re.S)
    if match is None:
        return Block(source, "", source)
    comment = re.sub(r"^ \*( |$)", "", match[1], flags=re.M).strip()
    return Block(source, comment, source[match.end():].strip())


def parse(path: Path) -> Header:
    text = path.read_text(encoding="utf-8")
    end = text.index("*/") + 2
    # A brace alone on a line ends the extern "C", or an inline function that began with one.
    body = re.sub(r"^{\n.*?^}\n", "{ }\n", text[end:], flags=re.M | re.S)
    heading = ""
    sections: dict[str, list[Block]] = {heading: []}
    for block in map(parse_block, split(SCAFFOLD.sub("", body))):
        if block.comment.startswith("----"):
            heading = block.comment.strip("- ")
        else:
            sections.setdefault(heading, []).append(block)
    return Header(path.stem, parse_block(text[:end]).comment, sections)


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)


def verbatim(text: str) -> str:
    return f".PP\n.EX\n{escape(text)}\n.EE\n"


def prose(text: str) -> str:
    """An indented paragraph is a table, and keeps its lines."""
    page = ""
    for paragraph in filter(None, text.split("\n\n")):
        if paragraph.startswith(" "):
            page += verbatim(textwrap.dedent(paragraph))
            continue
        marked = re.sub(r"`([^`]*)`", r"\\fI\1\\fP", escape(" ".join(paragraph.split())))
        page += ".PP\n" + re.sub(r"\b(lull_\w+)(?=\(\))", r"\\fB\1\\fP", marked) + "\n"
    return page


def first_sentence(text: str) -> str:
    return re.split(r"\.(?:\s|$)", " ".join(text.split()).replace("`", ""))[0]


def prototypes(code: str) -> str:
    code = re.sub(r"\s*__attribute__\(\(.*?\)\)+", "", code.replace("\n{ }", ";"))
    lines = []
    for declaration in re.findall(r"[^;]*;", re.sub(r"/\*.*?\*/", "", code, flags=re.S)):
        words = " ".join(declaration.replace("LULL_API", "").split())
        # A line breaks only between parameters.
        glued = re.sub(r"(?<!,) ", "~", words)
        lines += textwrap.wrap(glued, 72, subsequent_indent=" " * 8, break_long_words=False)
    return "\n".join(lines).replace("~", " ")


def title(names: list[str], section: int, summary: str, version: str) -> str:
    return (f'.TH {names[0]} {section} "" "lull {version}" "lull manual"\n.nh\n.ad l\n'
            f".SH NAME\n{escape(', '.join(names))} \\- {escape(summary)}\n.SH SYNOPSIS\n")


def references(pages: list[str], section: int = 3) -> str:
    entries = [f".BR {escape(page)} ({section})" for page in dict.fromkeys(pages)]
    return ".SH SEE ALSO\n" + ",\n".join(entries) + "\n"


def describe(block: Block) -> str:
    if not block.calls():
        return verbatim(block.source) if block.code else prose(block.comment)
    remarks = " ".join(re.findall(r"/\*(.*?)\*/", block.code, re.S)).strip()
    return (f".PP\n.nf\n.ft B\n{escape(prototypes(block.code))}\n.ft R\n.fi\n.RS 4\n"
            + prose(f"{block.comment}\n\n{remarks}") + ".RE\n")


def calls_of(blocks: list[Block]) -> list[str]:
    return [call for block in blocks for call in block.calls()]


def section_page(header: Header, heading: str, names: list[str], version: str) -> str:
    blocks = header.sections[heading]
    page = title(names, 3, heading.lower() or first_sentence(header.about), version)
    page += verbatim(f"#include <lull/{header.name}.h>")
    page += prose(f"Build with `pkg-config --cflags --libs {header.package()}`.")
    description = "".join(map(describe, blocks))
    if heading:
        page += f".SH DESCRIPTION\n{description}.SH NOTES\n{prose(header.about)}"
    else:
        page += f".SH DESCRIPTION\n{prose(header.about)}{description}"
    text = header.about + "".join(block.source for block in blocks)
    others = [*(call for each in header.sections.values() for call in calls_of(each)[:1]),
              *(f"lull_{name}" for name in re.findall(r"lull/(\w+\.h)", text)),
              header.page(), "lull_base.h"]
    return page + references([other for other in others if other not in names])


def command_page(name: str, summary: str, usage: str, others: list[str], version: str) -> str:
    synopsis, *paragraphs = usage.rstrip().split("\n\n")
    page = title([name], 1, summary, version)
    page += verbatim(textwrap.dedent(synopsis.replace("Usage:", " " * len("Usage:"))))
    for number, paragraph in enumerate(paragraphs):
        heading, _, rest = paragraph.partition(":\n")
        if heading.isalpha():
            page += f".SH {heading.upper()}\n" + prose(rest)
        else:
            page += (".SH DESCRIPTION\n" if number == 0 else "") + prose(paragraph)
    return page + references(others, 1)


def command_pages(tool: Path, version: str) -> dict[str, str]:
    def usage(*words: str) -> str:
        return subprocess.check_output([str(tool), *words, "--help"], encoding="utf-8")

    top = usage()
    commands = dict(re.findall(r"^  (\w+) +(.*)", top.split("Commands:")[1].split("\n\n")[0], re.M))
    pages = {f"lull-{name}": command_page(f"lull-{name}", summary, usage(name), ["lull"], version)
             for name, summary in commands.items()}
    summary = "polling, waiting and background work for runtimes"
    return {"lull": command_page("lull", summary, top, list(pages), version), **pages}


def library_pages(headers: list[Header], version: str) -> dict[str, str]:
    pages = {}
    for header in headers:
        for heading, blocks in header.sections.items():
            names = calls_of(blocks) if heading else [header.page(), *calls_of(blocks)]
            if names:
                pages.update(dict.fromkeys(names, f".so man3/{names[0]}.3\n"))
                pages[names[0]] = section_page(header, heading, names, version)
    return pages


def write(folder: Path, section: int, pages: dict[str, str]) -> None:
    folder /= f"man{section}"
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob(f"lull*.{section}"):
        old.unlink()
    for name, page in pages.items():
        (folder / f"{name}.{section}").write_text(page, encoding="utf-8")


def main(arguments: list[str]) -> None:
    if len(arguments) < 3:
        sys.exit(__doc__)
    folder, version = Path(arguments[0]), arguments[1]
    files = [Path(name).absolute() for name in arguments[2:]]
    if files[-1].suffix != ".h":
        write(folder, 1, command_pages(files.pop(), version))
    write(folder, 3, library_pages([parse(file) for file in files], version))


if __name__ == "__main__":
    main(sys.argv[1:])
