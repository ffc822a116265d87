/* The page has no script and fetches nothing. All text from a trace is escaped by put_text(). */
#include "report/html.h"

#include "report/changes.h"
#include "report/process.h"
#include "report/tables.h"

#include <math.h>
#include <string.h>

static const unsigned char style[] = {
#include "style.inc"
};

enum {
    MAX_BARS = 32,
    /* A chart of the CPU time draws each subject's bar once in each group. */
    GROUPS = 2
};

/* A narrower piece of a bar has no room for its percentage. */
#define LABELLED_WIDTH 0.07

struct bar {
    struct escaped_text name;
    const json_t *subject; /* a summary or a process */
};

static const struct {
    const char *key;
    const char *title;
} groups[GROUPS] = {{"cpu", "Running"}, {"runnable", "Runnable, but not running"}};

static void put_text(FILE *file, const char *text)
{
    for (; *text != '\0'; text++) {
        if (strchr("<>&\"'", *text) != NULL) {
            fprintf(file, "&#%d;", *text);
        } else {
            putc(*text, file);
        }
    }
}

/* `tag` may have attributes after its name. */
static void put_element(FILE *file, const char *tag, const char *text)
{
    fprintf(file, "<%s>", tag);
    put_text(file, text);
    fprintf(file, "</%.*s>", (int)strcspn(tag, " "), tag);
}

static void open_section(FILE *file, const char *title, const char *remark)
{
    fputs("<section>", file);
    put_element(file, "h2", title);
    if (remark != NULL) {
        put_element(file, "p class=\"remark\"", remark);
    }
    putc('\n', file);
}

static void put_table(FILE *file, const json_t *table)
{
    const char *alignments = text_at(table, "alignments");
    fputs("<div class=\"scroll\"><table>\n", file);
    size_t index = 0;
    const json_t *row = NULL;
    json_array_foreach(value_at(table, "rows"), index, row) {
        bool continues = json_string_length(json_array_get(row, 0)) == 0;
        fputs(continues ? "<tr class=\"continued\">" : "<tr>", file);
        for (size_t column = 0; alignments[column] != '\0'; column++) {
            static const char *const tags[2][2] = {{"th", "th class=\"r\""},
                                                   {"td", "td class=\"r\""}};
            put_element(file, tags[index > 0][alignments[column] == 'r'],
                        json_string_value(json_array_get(row, column)));
        }
        fputs("</tr>\n", file);
    }
    fputs("</table></div>\n", file);
}

static void put_list(FILE *file, const char *tag, const json_t *messages)
{
    EACH_ELEMENT(message, messages) {
        put_element(file, tag, json_string_value(message));
    }
}

static void put_findings(FILE *file, const char *title, const json_t *summary)
{
    open_section(file, title, NULL);
    fputs("<ul>", file);
    put_list(file, "li class=\"finding\"", value_at(summary, "findings"));
    if (json_array_size(value_at(summary, "findings")) == 0) {
        put_element(file, "li class=\"calm\"", "nothing stands out");
    }
    put_list(file, "li class=\"warning\"", value_at(summary, "warnings"));
    fputs("</ul></section>\n", file);
}

static void put_bar(FILE *file, const char *name, json_t *parts, double longest)
{
    double total = sum_values(parts);
    put_element(file, "span class=\"name\"", name);
    fputs("<span class=\"track\">", file);
    for (size_t index = 0; index < TABLES_CPU_PARTS; index++) {
        const struct cpu_part *part = &tables_cpu_parts[index];
        double time = number_at(parts, part->key);
        struct short_text percent = format_percent(share(time, total));
        if (time > 0) {
            fprintf(file,
                    "<span class=\"%s\" style=\"width:%.2f%%\" title=\"%s: %s, %s\">%s</span>",
                    part->name, 100 * time / longest, part->name, format_time(time).text,
                    percent.text, time / longest >= LABELLED_WIDTH ? percent.text : "");
        }
    }
    fputs("</span>", file);
    put_element(file, "span class=\"value\"", format_time(total).text);
    putc('\n', file);
}

static double longest_in_group(const struct bar *bars, size_t count, size_t group)
{
    double longest = 0;
    for (size_t index = 0; index < count; index++) {
        longest = fmax(longest, sum_values(value_at(bars[index].subject, groups[group].key)));
    }
    return longest;
}

static double longest_in_chart(const struct bar *bars, size_t count)
{
    double longest = 0;
    for (size_t group = 0; group < GROUPS; group++) {
        longest = fmax(longest, longest_in_group(bars, count, group));
    }
    return longest;
}

static bool is_part_drawn(const struct bar *bars, size_t count, const struct cpu_part *part)
{
    for (size_t group = 0; group < GROUPS; group++) {
        for (size_t index = 0; index < count; index++) {
            if (number_at(value_at(bars[index].subject, groups[group].key), part->key) > 0) {
                return true;
            }
        }
    }
    return false;
}

static void put_legend(FILE *file, const struct bar *bars, size_t count)
{
    fputs("<p class=\"legend\">", file);
    for (size_t index = 0; index < TABLES_CPU_PARTS; index++) {
        const struct cpu_part *part = &tables_cpu_parts[index];
        if (is_part_drawn(bars, count, part)) {
            fprintf(file, "<span><i class=\"%s\"></i>%s</span>", part->name, part->name);
        }
    }
    fputs("</p>\n", file);
}

/*
 * Draws how the CPU time is split. With `shares`, each bar has the full width, which suits runs of
 * very different lengths. Otherwise all bars have the same scale.
 */
static void put_split(FILE *file, const struct bar *bars, size_t count, bool shares)
{
    double longest = longest_in_chart(bars, count);
    put_legend(file, bars, count);
    fputs("<div class=\"chart\">\n", file);
    for (size_t group = 0; group < GROUPS; group++) {
        if (longest_in_group(bars, count, group) == 0) {
            continue;
        }
        put_element(file, "h3", groups[group].title);
        for (size_t index = 0; index < count; index++) {
            json_t *parts = value_at(bars[index].subject, groups[group].key);
            put_bar(file, bars[index].name.text, parts, shares ? sum_values(parts) : longest);
        }
    }
    fputs("</div>\n", file);
}

static void put_processes(FILE *file, const json_t *processes)
{
    static struct bar bars[MAX_BARS];
    size_t count = 0;
    for (; count < json_array_size(processes) && count < MAX_BARS; count++) {
        bars[count].subject = json_array_get(processes, count);
        bars[count].name = process_title(bars[count].subject);
    }
    if (longest_in_chart(bars, count) == 0) {
        return;
    }
    open_section(file, "Each process",
                 count < json_array_size(processes) ? "The first 32 are shown." : NULL);
    put_split(file, bars, count, false);
    fputs("</section>\n", file);
}

static void put_details(FILE *file, const json_t *tables)
{
    EACH_ELEMENT(table, tables) {
        open_section(file, text_at(table, "title"), NULL);
        put_table(file, table);
        fputs("</section>\n", file);
    }
}

static void put_summary(FILE *file, const json_t *summary)
{
    put_element(file, "p class=\"overview\"", tables_overview(summary).text);
    put_findings(file, "Findings", summary);
    json_t *table = tables_cpu(summary);
    if (table != NULL) {
        open_section(file, "Where the CPU time went", NULL);
        put_split(file, &(struct bar){escape("all threads"), summary}, 1, false);
        put_table(file, table);
        json_decref(table);
        fputs("</section>\n", file);
    }
    if (json_array_size(value_at(summary, "processes")) > 1) {
        put_processes(file, value_at(summary, "processes"));
    }
    json_t *tables = tables_details(summary);
    put_details(file, tables);
    json_decref(tables);
}

static void put_change(FILE *file, const json_t *change)
{
    static const char *const runs[] = {"before", "after"};
    double longest = fmax(number_at(change, "before"), number_at(change, "after"));
    fputs("<li><p>", file);
    put_element(file, "span", text_at(change, "what"));
    put_element(file,
                number_at(change, "after") == longest ? "b class=\"more\"" : "b class=\"less\"",
                tables_format_change(change).text);
    fputs("</p><div class=\"chart\">", file);
    for (size_t run = 0; run < 2; run++) {
        put_element(file, "span class=\"name\"", runs[run]);
        fprintf(file,
                "<span class=\"track\"><span class=\"%s\" style=\"width:%.2f%%\"></span></span>",
                runs[run], 100 * share(number_at(change, runs[run]), longest));
        put_element(file, "span class=\"value\"", changes_format(change, runs[run]).text);
    }
    fputs("</div></li>\n", file);
}

static void put_comparison(FILE *file, const json_t *comparison)
{
    const struct bar runs[] = {{escape("before"), value_at(comparison, "before")},
                               {escape("after"), value_at(comparison, "after")}};
    const json_t *changes = value_at(comparison, "changes");
    for (size_t run = 0; run < 2; run++) {
        fprintf(file, "<p class=\"overview\"><b>%s</b> ", runs[run].name.text);
        put_text(file, tables_overview(runs[run].subject).text);
        fputs("</p>\n", file);
    }
    open_section(
        file, "What changed",
        json_array_size(changes) > 0
            ? "The largest effect comes first. Percentages are of the processes' running time."
            : "Nothing significant changed by 20% or more.");
    fputs("<ol class=\"changes\">\n", file);
    EACH_ELEMENT(change, changes) {
        put_change(file, change);
    }
    fputs("</ol></section>\n", file);
    if (longest_in_chart(runs, 2) > 0) {
        open_section(file, "Where the CPU time went",
                     "Each bar shows shares of the total beside it.");
        put_split(file, runs, 2, true);
        fputs("</section>\n", file);
    }
    put_findings(file, "Findings before", runs[0].subject);
    put_findings(file, "Findings after", runs[1].subject);
    for (size_t run = 0; run < 2; run++) {
        json_t *tables = tables_details(runs[run].subject);
        if (json_array_size(tables) > 0) {
            fprintf(file, "<details><summary>The tables %s</summary>\n", runs[run].name.text);
            put_details(file, tables);
            fputs("</details>\n", file);
        }
        json_decref(tables);
    }
}

void html_write(const json_t *report, FILE *file)
{
    bool compares = value_at(report, "changes") != NULL;
    const char *title = compares ? "lull report: before and after" : "lull report";
    fprintf(file,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
            "<title>%s</title>\n<style>\n%.*s</style>\n</head>\n<body>\n<main>\n<h1>%s</h1>\n",
            title, (int)sizeof style, (const char *)style, title);
    if (compares) {
        put_comparison(file, report);
    } else {
        put_summary(file, report);
    }
    fputs("<footer>For the timeline, open a trace file in Perfetto.</footer>\n"
          "</main>\n</body>\n</html>\n",
          file);
}
