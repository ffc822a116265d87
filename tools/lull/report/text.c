#include "report/text.h"

#include "report/tables.h"

enum {
    /* A longer cell shifts the rest of its own row, and does not widen the column. */
    WIDEST_COLUMN = 48,
    GAP = 2
};

static const char *cell_at(const json_t *row, size_t column)
{
    return json_string_value(json_array_get(row, column));
}

static void print_row(const json_t *row, const char *alignments, const int *widths)
{
    int blanks = GAP;
    for (size_t column = 0; alignments[column] != '\0'; column++) {
        struct escaped_text cell = escape(cell_at(row, column));
        int padding = widths[column] > cell.columns ? widths[column] - cell.columns : 0;
        blanks += alignments[column] == 'r' ? padding : 0;
        if (cell.text[0] != '\0') {
            printf("%*s%s", blanks, "", cell.text);
            blanks = 0;
        }
        blanks += GAP + (alignments[column] == 'l' ? padding : 0);
    }
    putchar('\n');
}

static void print_table(const json_t *table)
{
    const char *alignments = text_at(table, "alignments");
    const json_t *rows = value_at(table, "rows");
    int widths[TABLES_MAX_COLUMNS] = {0};
    EACH_ELEMENT(row, rows) {
        for (size_t column = 0; alignments[column] != '\0'; column++) {
            int width = escape(cell_at(row, column)).columns;
            if (width > widths[column] && width <= WIDEST_COLUMN) {
                widths[column] = width;
            }
        }
    }
    printf("\n%s\n", text_at(table, "title"));
    EACH_ELEMENT(row, rows) {
        print_row(row, alignments, widths);
    }
}

static void print_findings(const char *title, const json_t *summary)
{
    const json_t *findings = value_at(summary, "findings");
    printf("\n%s\n", title);
    EACH_ELEMENT(finding, findings) {
        printf("  - %s\n", json_string_value(finding));
    }
    if (json_array_size(findings) == 0) {
        puts("  nothing stands out");
    }
}

static void print_summary(const json_t *summary)
{
    puts(tables_overview(summary).text);
    print_findings("Findings", summary);
    json_t *tables = tables_details(summary);
    json_t *cpu = tables_cpu(summary);
    if (cpu != NULL) {
        json_array_insert_new(tables, 0, cpu);
    }
    EACH_ELEMENT(table, tables) {
        print_table(table);
    }
    json_decref(tables);
}

static void print_comparison(const json_t *comparison)
{
    printf("before: %s\n", tables_overview(value_at(comparison, "before")).text);
    printf("after:  %s\n", tables_overview(value_at(comparison, "after")).text);
    const json_t *changes = value_at(comparison, "changes");
    if (json_array_size(changes) > 0) {
        json_t *table = tables_changes(changes);
        print_table(table);
        json_decref(table);
    } else {
        puts("\nWhat changed\n  nothing significant changed by 20% or more");
    }
    print_findings("Findings before", value_at(comparison, "before"));
    print_findings("Findings after", value_at(comparison, "after"));
}

void text_print(const json_t *report)
{
    if (value_at(report, "changes") != NULL) {
        print_comparison(report);
    } else {
        print_summary(report);
    }
}
