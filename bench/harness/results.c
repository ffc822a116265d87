/* Collects the trials' samples, and computes figures from them. */
#include "harness/results.h"

#include "harness/metric.h"
#include "harness/stats.h"

#include <string.h>

const char *results_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : "";
}

double results_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

json_t *results_find(const json_t *array, const char *name)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (strcmp(results_text(json_array_get(array, i), "name"), name) == 0)
            return json_array_get(array, i);
    }
    return NULL;
}

json_t *results_samples(const json_t *subject, const char *metric)
{
    json_t *samples = json_object_get(json_object_get(subject, "samples"), metric);
    return json_array_size(samples) != 0 ? samples : NULL;
}

void results_add_trial(json_t *subject, json_t *metrics)
{
    json_t *samples = json_object_get(subject, "samples");
    for (void *at = json_object_iter(metrics); at != NULL;
         at = json_object_iter_next(metrics, at)) {
        const char *metric = json_object_iter_key(at);
        if (json_object_get(samples, metric) == NULL)
            json_object_set_new(samples, metric, json_array());
        json_array_append(json_object_get(samples, metric), json_object_iter_value(at));
    }
}

/* Returns the ratio of each trial, leaving out those in which the rival's value is not positive. */
static json_t *divide(const json_t *own, const json_t *rival)
{
    json_t *ratios = json_array();
    for (size_t i = 0; i < json_array_size(own); i++) {
        double divisor = json_number_value(json_array_get(rival, i));
        if (divisor > 0)
            json_array_append_new(ratios,
                                  json_real(json_number_value(json_array_get(own, i)) / divisor));
    }
    return ratios;
}

static bool is_worse(const struct figure *figure, double value, double other)
{
    return metric_find(figure->metric).more_is_better ? value < other : value > other;
}

/*
 * Sets the figure's samples to its ratios against one rival: the one against which the subject's
 * median ratio is worst. Taking the best rival of each trial instead would credit the rivals with
 * the luckiest sample of them all.
 */
static void set_ratios(json_t *result, const struct figure *figure, const json_t *own,
                       const json_t *subjects)
{
    json_t *rivals = json_array();
    json_object_set_new(result, "rivals", rivals);
    for (size_t i = 0; i < json_array_size(subjects); i++) {
        const json_t *rival = json_array_get(subjects, i);
        if (strcmp(results_text(rival, "name"), figure->against) != 0 &&
            strcmp(results_text(rival, "group"), figure->against) != 0)
            continue;
        json_t *ratios = divide(own, results_samples(rival, figure->metric));
        const json_t *worst = json_object_get(result, "samples");
        if (json_array_size(ratios) != 0) {
            json_array_append(rivals, json_object_get(rival, "name"));
            if (worst == NULL ||
                is_worse(figure, stats_quantile(ratios, 0.5), stats_quantile(worst, 0.5))) {
                json_object_set(result, "rival", json_object_get(rival, "name"));
                json_object_set(result, "samples", ratios);
            }
        }
        json_decref(ratios);
    }
}

json_t *results_figure(const struct figure *figure, const json_t *subjects)
{
    json_t *result = json_pack("{ss ss ss ss}", "name", figure->name, "metric", figure->metric,
                               "subject", figure->subject, "better",
                               metric_find(figure->metric).more_is_better ? "higher" : "lower");
    if (figure->target != 0)
        json_object_set_new(result, "target", json_real(figure->target));
    json_t *own = results_samples(results_find(subjects, figure->subject), figure->metric);
    if (figure->against != NULL)
        set_ratios(result, figure, own, subjects);
    else if (own != NULL)
        json_object_set(result, "samples", own);

    const json_t *samples = json_object_get(result, "samples");
    if (samples == NULL)
        return result;
    double quantile = figure->quantile != 0 ? figure->quantile : 0.5;
    double value = stats_quantile(samples, quantile);
    json_object_update_new(result, json_pack("{sf sf sf sf}", "quantile", quantile, "value", value,
                                             "low", stats_quantile(samples, 0.25), "high",
                                             stats_quantile(samples, 0.75)));
    if (figure->target != 0)
        json_object_set_new(result, "met", json_boolean(!is_worse(figure, value, figure->target)));
    return result;
}
