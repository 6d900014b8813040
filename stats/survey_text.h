// A survey of neighbours as a table for people, and as JSON.
#pragma once

#include "stats/survey.h"

#include <jansson.h>
#include <stdio.h>

// `order` lists the numbers of the spec's types.
void survey_write_table(const SurveySpec *spec, const Survey *survey, const int *order, FILE *out);

// A new reference; NULL when memory runs out.
json_t *survey_json(const SurveySpec *spec, const Survey *survey, const int *order);
