#include "tools/dpstats/merge.h"

#include "base/util.h"
#include "stats/engine/state/state_file.h"

#include <assert.h>
#include <string.h>

static const char DESCRIPTION[] =
    "Gives the result of a single run from all its parts, in any order. It does not read the\n"
    "data, and needs the MODEL only for -o. The options are those of the command that made the\n"
    "parts. One that shaped them need not be given again, and must agree if it is; but --preset\n"
    "and --rcond replace those of the parts. For prepare, -o writes the input.\n";

void merge_describe(const Command *const *commands, CommandLine *line) {
    static Option shown[32];
    for (int count = 0; *commands; commands++)
        for (const Option *option = (*commands)->options; option->name; option++)
            if ((option->commands & FOR_MERGE) && !options_find(shown, option->name)) {
                assert(count + 1 < COUNT_OF(shown));
                shown[count++] = *option;
            }
    line->usage = MERGE_USAGE;
    line->description = DESCRIPTION;
    line->shown_options = shown;
}

static bool names_option(const char *word, const Option *option) {
    return word[0] == '-' && (word[1] == '-' ? strstr(word + 2, option->name) == word + 2
                                             : word[1] && word[1] == option->letter);
}

// So that the message is about the parts that are missing, and not about an unknown option.
static const Command *guess_command(const Command *const *commands, Words words) {
    for (const Command *const *other = commands + 1; *other; other++)
        for (const Option *option = (*other)->options; option->name; option++)
            for (int i = 0; i < words.count; i++)
                if (names_option(words.items[i], option) &&
                    !options_find(commands[0]->options, option->name))
                    return *other;
    return commands[0];
}

// Which options there are depends on the command, so the parts are found by their content.
const Command *merge_find_command(const Command *const *commands, Words words, Error *error) {
    int at = 0;
    while (at < words.count && !state_file_probe(words.items[at]))
        at++;
    if (at == words.count)
        return guess_command(commands, words);
    StateFile file = {.stream = fopen(words.items[at], "re"), .name = words.items[at]};
    if (!file.stream) {
        error_set(error, "%s: %m", file.name);
        return NULL;
    }
    json_t *job = state_file_read_job(&file, NULL, error);
    fclose(file.stream);
    const char *name = json_string_value(json_object_get(job, "command"));
    const Command *found = job ? commands[0] : NULL;
    for (; name && *commands; commands++)
        if (strcmp(name, (*commands)->name) == 0)
            found = *commands;
    json_decref(job);
    return found;
}
