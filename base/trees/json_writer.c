#include "base/trees/json_tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// With the fewest digits that give the number back.
static void write_real(double number, FILE *out) {
    if (!isfinite(number)) {
        fputs(isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity", out);
        return;
    }
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    fprintf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

// The character that starts with a byte above 127; its length is 0 if it is not UTF-8.
static unsigned decode(const unsigned char *at, int *length) {
    static const unsigned LEAST[] = {0, 0x80, 0x800, 0x10000};
    const int more = (*at >= 0xc0) + (*at >= 0xe0) + (*at >= 0xf0);
    unsigned code = *at & 0x7fU >> more;
    int taken = 0;
    while (taken < more && at[taken + 1] >> 6 == 2)
        code = code << 6 | (at[++taken] & 0x3f);
    bool valid = more && taken == more && code >= LEAST[more] && code <= 0x10ffff &&
                 code >> 11 != 0xd800 >> 11;
    *length = valid ? 1 + more : 0;
    return code;
}

// In ASCII, since Python reads the file in the locale's encoding.
static void write_text(const char *text, FILE *out) {
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int length = 1;
        unsigned code = *at < 0x80 ? *at : decode(at, &length);
        if (!length)
            fprintf(out, "\\udc%02x", *at);
        else if (code >= 0x10000)
            fprintf(out, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10),
                    0xdc00 + (code & 0x3ff));
        else if (code < ' ' || code > '~')
            fprintf(out, "\\u%04x", code);
        else
            fprintf(out, code == '"' || code == '\\' ? "\\%c" : "%c", (int)code);
        at += length ? length : 1;
    }
    fputc('"', out);
}

static void write_scalar(const Node *node, FILE *out) {
    if (node->kind == NODE_TEXT)
        write_text(node->text, out);
    else if (node->kind != NODE_NUMBER)
        fputs(node->kind != NODE_BOOL ? "null" : node->number ? "true" : "false", out);
    else if (json_tree_digits(node))
        fputs(json_tree_digits(node), out);
    else if (node_was_integer(node))
        fprintf(out, "%lld", (long long)node->number);
    else
        write_real(node->number, out);
}

static void write_node(const Node *node, int depth, FILE *out) { // NOLINT(misc-no-recursion)
    if (node->kind != NODE_LIST && node->kind != NODE_MAP) {
        write_scalar(node, out);
        return;
    }
    fputc(node->kind == NODE_MAP ? '{' : '[', out);
    for (int i = 0; i < node->count; i++) {
        fprintf(out, "%s\n%*s", i ? "," : "", depth + 1, "");
        if (node->entries[i].key) {
            write_text(node->entries[i].key, out);
            fputs(": ", out);
        }
        write_node(node->entries[i].value, depth + 1, out);
    }
    if (node->count)
        fprintf(out, "\n%*s", depth, "");
    fputc(node->kind == NODE_MAP ? '}' : ']', out);
}

void json_tree_write(const Node *node, FILE *out) {
    write_node(node, 0, out);
    fputc('\n', out);
}
