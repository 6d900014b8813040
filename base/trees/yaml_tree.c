#include "base/trees/yaml_tree.h"

#include "base/names.h"
#include "base/text.h"
#include "base/trees/yaml_scalar.h"

#include <math.h>
#include <string.h>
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

// Whether the tag is one of YAML's own, such as !!str.
static bool tag_is(const yaml_char_t *tag, const char *name) {
    static const char START[] = "tag:yaml.org,2002:";
    return tag && strncmp((const char *)tag, START, sizeof START - 1) == 0 &&
           strcmp((const char *)tag + sizeof START - 1, name) == 0;
}

static bool refuse_tag(Parser *parser, const yaml_char_t *tag) {
    error_set(parser->error, "line %zu: the tag %s is not implemented, or does not fit its value",
              parser->event.start_mark.line + 1, (const char *)tag);
    return false;
}

static Node *read_scalar(Parser *parser) {
    const char *text = scalar_text(parser);
    const yaml_char_t *tag = parser->event.data.scalar.tag;
    if (strlen(text) != parser->event.data.scalar.length) {
        fail(parser, "a text holds a NUL");
        return NULL;
    }
    if (tag ? tag_is(tag, "str") : parser->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return node_text(parser->arena, text, strlen(text), parser->error);
    Node *node = yaml_scalar_read(text, parser->arena, parser->error);
    if (!node)
        error_prefix(parser->error, "line %zu", parser->event.start_mark.line + 1);
    if (!node || !tag)
        return node;
    if (node->kind == NODE_NUMBER && tag_is(tag, "float"))
        return node_number(parser->arena, NODE_NUMBER, node->number, parser->error);
    bool fits = node->kind == NODE_NUMBER ? (node->count & WRITTEN_AS_INTEGER) && tag_is(tag, "int")
                : node->kind == NODE_BOOL ? tag_is(tag, "bool")
                                          : node->kind == NODE_NULL && tag_is(tag, "null");
    return fits || refuse_tag(parser, tag) ? node : NULL;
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

// Adds what "<<" names: a map, or a list of maps of which the first counts most.
static bool merge(Parser *parser, Node *into, const Node *from) {
    const bool is_list = from->kind == NODE_LIST;
    for (int i = is_list ? from->count : 1; i--;) {
        const Node *map = is_list ? from->entries[i].value : from;
        if (map->kind != NODE_MAP)
            return fail(parser, "<< takes a section or a list of sections");
        for (int at = 0; at < map->count; at++)
            if (!node_add(parser->arena, into, map->entries[at].key, map->entries[at].value,
                          parser->error))
                return false;
    }
    return true;
}

static Node *read_node(Parser *parser, int depth);

// NOLINTNEXTLINE(misc-no-recursion)
static bool read_entry(Parser *parser, Node *map, Node **merged, int depth) {
    const yaml_event_t *event = &parser->event;
    const bool is_scalar = event->type == YAML_SCALAR_EVENT;
    const bool merges =
        is_scalar && strcmp(scalar_text(parser), "<<") == 0 && event->data.scalar.plain_implicit;
    if (merges && *merged) // releases of PyYAML differ on it
        return fail(parser, "a second << in one section; write <<: [*first, *second]");
    Node *key = is_scalar ? node_text(parser->arena, scalar_text(parser), event->data.scalar.length,
                                      parser->error)
                          : read_node(parser, depth);
    if (!key || (key->kind != NODE_TEXT && !fail(parser, "a key is not text")) ||
        (is_scalar && !remember(parser, event->data.scalar.anchor, key)) || !advance(parser))
        return false;
    bool is_tensor = parser->tensor_key && strcmp(key->text, parser->tensor_key) == 0;
    Node *value = is_tensor ? read_tensor(parser) : read_node(parser, depth);
    if (!merges)
        return node_add(parser->arena, map, key->text, value, parser->error);
    *merged = value ? node_new(parser->arena, NODE_MAP, parser->error) : NULL;
    return *merged && merge(parser, *merged, value);
}

// A map's own keys count more than merged ones, wherever they stand.
static bool read_map(Parser *parser, Node *map, int depth) { // NOLINT(misc-no-recursion)
    Node *merged = NULL;
    bool ok = advance(parser);
    while (ok && parser->event.type != YAML_MAPPING_END_EVENT)
        ok = read_entry(parser, map, &merged, depth) && advance(parser);
    if (ok && merged) {
        ok = merge(parser, merged, map);
        *map = *merged;
    }
    return ok && node_drop_repeated_keys(parser->arena, map, parser->error);
}

static bool read_list(Parser *parser, Node *list, int depth) { // NOLINT(misc-no-recursion)
    bool ok = advance(parser);
    while (ok && parser->event.type != YAML_SEQUENCE_END_EVENT)
        ok = node_add(parser->arena, list, NULL, read_node(parser, depth), parser->error) &&
             advance(parser);
    return ok;
}

static Node *read_node(Parser *parser, int depth) { // NOLINT(misc-no-recursion)
    const yaml_event_t *event = &parser->event;
    if (event->type == YAML_ALIAS_EVENT)
        return recall(parser);
    if (event->type == YAML_SCALAR_EVENT) {
        Node *node = read_scalar(parser);
        return node && remember(parser, event->data.scalar.anchor, node) ? node : NULL;
    }
    const bool is_map = event->type == YAML_MAPPING_START_EVENT;
    if (depth == MAX_DEPTH || (!is_map && event->type != YAML_SEQUENCE_START_EVENT)) {
        fail(parser, depth == MAX_DEPTH ? "nested more than 100 deep" : "expected a document");
        return NULL;
    }
    const yaml_char_t *tag =
        is_map ? event->data.mapping_start.tag : event->data.sequence_start.tag;
    Node *node = node_new(parser->arena, is_map ? NODE_MAP : NODE_LIST, parser->error);
    bool ok =
        node && (!tag || tag_is(tag, is_map ? "map" : "seq") || refuse_tag(parser, tag)) &&
        remember(parser,
                 is_map ? event->data.mapping_start.anchor : event->data.sequence_start.anchor,
                 node) &&
        (is_map ? read_map : read_list)(parser, node, depth + 1);
    return ok ? node : NULL;
}

static bool expect_end(Parser *parser) {
    bool ok = advance(parser);
    if (ok && parser->event.type == YAML_DOCUMENT_END_EVENT)
        ok = advance(parser);
    return ok && (parser->event.type == YAML_STREAM_END_EVENT ||
                  fail(parser, "expected one document, but a second starts here"));
}

Node *yaml_tree_read(FILE *file, const char *tensor_key, Arena *arena, Error *error) {
    Parser parser = {.tensor_key = tensor_key,
                     .arena = arena,
                     .numbers.budget = arena->budget,
                     .anchors.arena = arena,
                     .error = error};
    bool ok = yaml_parser_initialize(&parser.parser) || FAIL_NO_MEMORY(error);
    if (!ok)
        return NULL;
    yaml_parser_set_input_file(&parser.parser, file);
    do
        ok = advance(&parser);
    while (ok && (parser.event.type == YAML_STREAM_START_EVENT ||
                  parser.event.type == YAML_DOCUMENT_START_EVENT));
    Node *root = ok ? read_node(&parser, 0) : NULL;
    ok = root && expect_end(&parser);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.parser);
    arena_free(&parser.numbers);
    return ok ? root : NULL;
}
