"""The table of settings in the manual must match the library's."""

import json
import unittest

from commands import LULL, SOURCE, CommandTest


class Manual(CommandTest):
    def test_the_table_of_settings_is_current(self) -> None:
        rows = []
        for row in json.loads(self.output(LULL, "info", "--json"))["settings"]:
            default = f"`{row['default']}`" if row["default"] else "unset"
            takes = row["takes"].replace("|", ", ")
            rows.append(f"| `{row['name']}` | {default} | {takes} | {row['meaning']} |")
        page = (SOURCE / "docs" / "settings.md").read_text(encoding="utf-8").splitlines()
        self.assertEqual([line for line in page if line.startswith("| `LULL_")], rows,
                         "docs/settings.md needs these rows:\n" + "\n".join(rows))


if __name__ == "__main__":
    unittest.main()
