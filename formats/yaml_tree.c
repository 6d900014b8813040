#include "formats/yaml_tree.h"

#include "base/names.h"
#include "base/text.h"

#include <math.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

enum { MAX_DEPTH = 100 };

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *tensor_key;
    Arena *arena;
    Arena numbers; // of the tensor that is being read
    Names anchors;
    Node **anchored;
    int anchored_count;
    Error *error;
} Parser;

static bool fail(Parser *parser, const char *why) {
    return FAIL(parser->error, "line %zu: %s", parser->event.start_mark.line + 1, why);
}

static bool advance(Parser *parser) {
    yaml_event_delete(&parser->event);
    if (yaml_parser_parse(&parser->parser, &parser->event))
        return true;
    return FAIL(parser->error, "line %zu: %s", parser->parser.problem_mark.line + 1,
                parser->parser.problem ? parser->parser.problem : "out of memory");
}

static const char *scalar_text(const Parser *parser) {
    return (const char *)parser->event.data.scalar.value;
}

// "No" and "on" stay text, unlike in YAML 1.1: No is an element.
static Node *read_scalar(Parser *parser) {
    const char *text = scalar_text(parser);
    double number = 0;
    if (parser->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return node_text(parser->arena, text, strlen(text), parser->error);
    if (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0)
        return node_new(parser->arena, NODE_NULL, parser->error);
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return node_number(parser->arena, NODE_BOOL, strlen(text) == 4, parser->error);
    if (!text[strspn(text, "+-0123456789")] && text_to_number(text, &number))
        return node_integer(parser->arena, number, parser->error);
    return text_to_number(text, &number)
               ? node_number(parser->arena, NODE_NUMBER, number, parser->error)
               : node_text(parser->arena, text, strlen(text), parser->error);
}

// Goes without a node for each number, which would take five times the memory.
static Node *read_tensor(Parser *parser) {
    Tensor tensor = {.type = NUMBER_F64};
    int64_t seen[MAX_TENSOR_RANK] = {0};
    double *values = NULL;
    arena_reset(&parser->numbers, 0);
    for (int depth = 0; true;) {
        yaml_event_type_t type = parser->event.type;
        if (depth > 0 && type != YAML_SEQUENCE_END_EVENT)
            seen[depth - 1]++;
        double number = NAN;
        if (type == YAML_SEQUENCE_START_EVENT && depth < MAX_TENSOR_RANK) {
            seen[depth++] = 0;
        } else if (type == YAML_SEQUENCE_END_EVENT && depth > 0) {
            tensor.rank = tensor.rank ? tensor.rank : depth;
            depth--;
            tensor.shape[depth] = seen[depth];
        } else if (type == YAML_SCALAR_EVENT) {
            text_to_number(scalar_text(parser), &number);
            if (!ARENA_PUSH(&parser->numbers, values, tensor.count, number, parser->error))
                return NULL;
        } else {
            fail(parser, "expected nested lists of numbers");
            return NULL;
        }
        if (depth == 0)
            break;
        if (!advance(parser))
            return NULL;
    }
    double product = 1;
    for (int axis = 0; axis < tensor.rank; axis++)
        product *= (double)tensor.shape[axis];
    if (product != (double)tensor.count) {
        fail(parser, "the lists of numbers differ in length");
        return NULL;
    }
    const double *kept =
        arena_copy(parser->arena, values, tensor.count * sizeof *values, parser->error);
    return kept ? node_tensor(parser->arena, &tensor, kept, parser->error) : NULL;
}

static bool remember(Parser *parser, const yaml_char_t *anchor, Node *node) {
    if (!anchor)
        return true;
    int number = names_add(&parser->anchors, (const char *)anchor, parser->error);
    if (number >= 0 && number < parser->anchored_count)
        parser->anchored[number] = node;
    return number >= 0 && (number < parser->anchored_count ||
                           ARENA_PUSH(parser->arena, parser->anchored, parser->anchored_count, node,
                                      parser->error));
}

static Node *recall(Parser *parser) {
    int number = names_find(&parser->anchors, (const char *)parser->event.data.alias.anchor);
    if (number < 0)
        fail(parser, "an alias has no anchor");
    return number < 0 ? NULL : parser->anchored[number];
}

static Node *read_node(Parser *parser, int depth) { // NOLINT(misc-no-recursion)
    yaml_event_type_t type = parser->event.type;
    if (type == YAML_ALIAS_EVENT)
        return recall(parser);
    if (type == YAML_SCALAR_EVENT) {
        Node *node = read_scalar(parser);
        return node && remember(parser, parser->event.data.scalar.anchor, node) ? node : NULL;
    }
    bool is_map = type == YAML_MAPPING_START_EVENT;
    if (depth == MAX_DEPTH || (!is_map && type != YAML_SEQUENCE_START_EVENT)) {
        fail(parser, depth == MAX_DEPTH ? "nested more than 100 deep" : "expected a document");
        return NULL;
    }
    Node *node = node_new(parser->arena, is_map ? NODE_MAP : NODE_LIST, parser->error);
    bool ok = node && remember(parser,
                               is_map ? parser->event.data.mapping_start.anchor
                                      : parser->event.data.sequence_start.anchor,
                               node);
    while ((ok = ok && advance(parser)) && parser->event.type != YAML_MAPPING_END_EVENT &&
           parser->event.type != YAML_SEQUENCE_END_EVENT) {
        const char *key = NULL;
        if (is_map) {
            ok = parser->event.type == YAML_SCALAR_EVENT || fail(parser, "a key is not text");
            key = ok ? arena_printf(parser->arena, parser->error, "%s", scalar_text(parser)) : NULL;
            ok = key && advance(parser);
        }
        bool is_tensor = key && parser->tensor_key && strcmp(key, parser->tensor_key) == 0;
        ok = ok && node_add(parser->arena, node, key,
                            is_tensor ? read_tensor(parser) : read_node(parser, depth + 1),
                            parser->error);
    }
    return ok ? node : NULL;
}

Node *yaml_tree_read(FILE *file, const char *tensor_key, Arena *arena, Error *error) {
    Parser parser = {.tensor_key = tensor_key,
                     .arena = arena,
                     .numbers.budget = arena->budget,
                     .anchors.arena = arena,
                     .error = error};
    bool ok = yaml_parser_initialize(&parser.parser) || FAIL(error, "out of host memory");
    if (!ok)
        return NULL;
    yaml_parser_set_input_file(&parser.parser, file);
    do
        ok = advance(&parser);
    while (ok && (parser.event.type == YAML_STREAM_START_EVENT ||
                  parser.event.type == YAML_DOCUMENT_START_EVENT));
    Node *root = ok ? read_node(&parser, 0) : NULL;
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.parser);
    arena_free(&parser.numbers);
    return root;
}
