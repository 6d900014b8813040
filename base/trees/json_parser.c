// Jansson refuses NaN and large integers, which Python writes and reads.
#include "base/trees/json_tree.h"

#include "base/util.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 100 };
#define DIGITS "0123456789"

typedef struct {
    const char *start, *at;
    Arena *arena;
    Error *error;
} Parser;

static void *fail(const Parser *parser, const char *why) {
    size_t line = 1, column = 1;
    for (const char *at = parser->start; at < parser->at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + 1;
    }
    error_set(parser->error, "line %zu, column %zu: %s%s", line, column, why,
              *parser->at ? "" : ", but the text ends");
    return NULL;
}

static void skip_blanks(Parser *parser) {
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool take(Parser *parser, const char *word) {
    skip_blanks(parser);
    bool found = strncmp(parser->at, word, strlen(word)) == 0;
    parser->at += found ? strlen(word) : 0;
    return found;
}

// The code of \uXXXX; 0 if there is none.
static unsigned code_at(const char *at) {
    if (at[0] != '\\' || at[1] != 'u')
        return 0;
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)at[2 + i]))
            return 0;
        digits[i] = at[2 + i];
    }
    return (unsigned)strtoul(digits, NULL, 16);
}

// Returns the end of what it wrote; NULL on failure.
static char *read_escape(Parser *parser, char *out) {
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *letter = strchr(LETTERS, parser->at[1]);
    if (letter && *letter) {
        parser->at += 2;
        *out = MEANINGS[letter - LETTERS];
        return out + 1;
    }
    unsigned code = code_at(parser->at), low = code ? code_at(parser->at + 6) : 0;
    const bool is_pair = code >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10;
    const bool is_byte = code >= 0xdc80 && code <= 0xdcff;
    if (!code || (code >> 11 == 0xd800 >> 11 && !is_pair && !is_byte))
        return fail(parser, "expected the escape of a character");
    parser->at += is_pair ? 12 : 6;
    code = is_pair ? 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff) : code;
    int more = is_byte ? 0 : (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(more ? 0xff80U >> more | code >> 6 * more : code);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

// Starts after the opening quote.
static char *read_text(Parser *parser) {
    const char *end = parser->at;
    while ((unsigned char)*end >= ' ' && *end != '"')
        end += *end == '\\' && end[1] ? 2 : 1;
    if (*end != '"') {
        parser->at = end;
        return fail(parser, "expected a closing quote");
    }
    char *text = ARENA_ZEROED(parser->arena, char, end - parser->at + 1, parser->error),
         *out = text;
    while (out && parser->at < end)
        if (*parser->at == '\\')
            out = read_escape(parser, out);
        else
            *out++ = *parser->at++;
    parser->at = end + 1;
    return out ? text : NULL;
}

static Node *read_number(Parser *parser) {
    const char *start = parser->at, *at = start + (*start == '-');
    if (!isdigit((unsigned char)*at))
        return fail(parser, "expected a value");
    at += *at == '0' ? 1 : strspn(at, DIGITS);
    const char *whole_end = at;
    if (*at == '.' && isdigit((unsigned char)at[1]))
        at += 1 + strspn(at + 1, DIGITS);
    if (*at == 'e' || *at == 'E') {
        const char *digits = at + 1 + (at[1] == '+' || at[1] == '-');
        at = isdigit((unsigned char)*digits) ? digits + strspn(digits, DIGITS) : at;
    }
    parser->at = at;
    const double number = strtod(start, NULL); // where it reads further, the next token fails
    if (at != whole_end)
        return node_number(parser->arena, NODE_NUMBER, number, parser->error);
    if (fabs(number) < 0x1p53)
        return node_integer(parser->arena, number, parser->error);
    return node_spelled(parser->arena,
                        (Node){.kind = NODE_NUMBER, .count = WRITTEN_AS_INTEGER, .number = number},
                        start, at - start, parser->error);
}

static Node *read_value(Parser *parser, int depth);

// NOLINTNEXTLINE(misc-no-recursion)
static Node *read_entries(Parser *parser, bool is_map, int depth) {
    if (depth > MAX_DEPTH)
        return fail(parser, "nested more than 100 deep");
    const char *closing = is_map ? "}" : "]";
    Node *node = node_new(parser->arena, is_map ? NODE_MAP : NODE_LIST, parser->error);
    if (!node || take(parser, closing))
        return node;
    do {
        const char *key = NULL;
        if (is_map) {
            key = take(parser, "\"") ? read_text(parser) : fail(parser, "expected a key in quotes");
            if (!key || !take(parser, ":"))
                return key ? fail(parser, "expected ':'") : NULL;
        }
        if (!node_add(parser->arena, node, key, read_value(parser, depth), parser->error))
            return NULL;
    } while (take(parser, ","));
    if (!take(parser, closing))
        return fail(parser, is_map ? "expected ',' or '}'" : "expected ',' or ']'");
    return !is_map || node_drop_repeated_keys(parser->arena, node, parser->error) ? node : NULL;
}

static Node *read_value(Parser *parser, int depth) { // NOLINT(misc-no-recursion)
    static const struct {
        const char *word;
        NodeKind kind;
        double number;
    } WORDS[] = {{"null", NODE_NULL, 0},
                 {"true", NODE_BOOL, 1},
                 {"false", NODE_BOOL, 0},
                 {"NaN", NODE_NUMBER, NAN},
                 {"Infinity", NODE_NUMBER, INFINITY},
                 {"-Infinity", NODE_NUMBER, -INFINITY}};
    if (take(parser, "\"")) {
        const char *text = read_text(parser);
        Node *node = text ? node_new(parser->arena, NODE_TEXT, parser->error) : NULL;
        if (node)
            node->text = text;
        return node;
    }
    if (take(parser, "{") || take(parser, "["))
        return read_entries(parser, parser->at[-1] == '{', depth + 1);
    for (int i = 0; i < COUNT_OF(WORDS); i++)
        if (take(parser, WORDS[i].word))
            return node_number(parser->arena, WORDS[i].kind, WORDS[i].number, parser->error);
    return read_number(parser);
}

Node *json_tree_parse(const char *text, size_t length, Arena *arena, Error *error) {
    Parser parser = {.start = text, .at = text, .arena = arena, .error = error};
    Node *root = read_value(&parser, 0);
    if (!root)
        return NULL;
    skip_blanks(&parser);
    return parser.at == text + length ? root : fail(&parser, "expected nothing more");
}
