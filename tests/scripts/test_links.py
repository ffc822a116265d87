"""Every relative link in the manual leads to a file, and to a heading of that file."""

import re
import unittest

from commands import SOURCE


def anchors(text: str) -> set[str]:
    """As GitHub derives them from the headings."""
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", text, re.M)}


class Links(unittest.TestCase):
    def test_every_link_has_a_target(self) -> None:
        broken = []
        for page in [*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")]:
            text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
                target = page.parent / path if path else page
                if not target.exists() or (
                        anchor and anchor not in anchors(target.read_text(encoding="utf-8"))):
                    broken.append(f"{page.name}: {path}#{anchor}")
        self.assertEqual(broken, [])


if __name__ == "__main__":
    unittest.main()
