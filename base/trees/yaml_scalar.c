#include "base/trees/yaml_scalar.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is_among(const char *text, const char *words) {
    char word[10];
    return strlen(text) < sizeof word - 2 && !strchr(text, ' ') &&
           snprintf(word, sizeof word, " %s ", text) > 0 && strstr(words, word);
}

static bool is_all(const char *text, const char *letters) {
    return *text && !text[strspn(text, letters)];
}

// Passes over each ":SS" of a number in base 60.
static const char *skip_sixties(const char *at) {
    while (at[0] == ':' && isdigit((unsigned char)at[1]))
        at += at[1] < '6' && isdigit((unsigned char)at[2]) ? 3 : 2;
    return at;
}

// The text has no sign. 0 if it is no integer.
static int integer_base(const char *text) {
    if (text[0] == '0' && text[1] == 'b')
        return is_all(text + 2, "01_") ? 2 : 0;
    if (text[0] == '0' && text[1] == 'x')
        return is_all(text + 2, DIGITS "abcdefABCDEF_") ? 16 : 0;
    if (text[0] == '0')
        return is_all(text, "01234567_") ? 8 : 0;
    const char *end = text + strspn(text, DIGITS "_");
    return !isdigit((unsigned char)*text) || *skip_sixties(end) ? 0 : *end ? 60 : 10;
}

static bool is_real(const char *text) {
    const char *digit = text + (*text == '.');
    const char *whole_end = text + strspn(text, DIGITS "_"), *at = skip_sixties(whole_end);
    const bool in_sixties = at != whole_end, has_dot = *at == '.';
    if (!isdigit((unsigned char)*digit))
        return false;
    at += has_dot ? 1 + strspn(at + 1, DIGITS "_") : 0;
    if (in_sixties || (*at != 'e' && *at != 'E'))
        return has_dot && !*at;
    return is_all(at + 1 + (at[1] == '+' || at[1] == '-'), DIGITS);
}

// Adds from the last part, as PyYAML does.
static double real_value(char *digits) {
    double sum = 0, unit = 1;
    for (char *colon; (colon = strrchr(digits, ':')); *colon = '\0') {
        sum += unit * strtod(colon + 1, NULL);
        unit *= 60;
    }
    return sum + unit * strtod(digits, NULL);
}

// Writes the integer in base 10. `out` has room for twice the text.
static void write_decimal(const char *digits, int base, char *out) {
    size_t length = 1;
    out[0] = 0; // until the end, values from the lowest up
    const char *sixties = digits + strcspn(digits, ":");
    for (const char *at = digits + (base == 2 || base == 16 ? 2 : 0); *at;) {
        int factor = at >= sixties ? 60 : base == 60 ? 10 : base;
        int carry = at >= sixties                 ? (int)strtol(at + 1, NULL, 10)
                    : isdigit((unsigned char)*at) ? *at - '0'
                                                  : tolower((unsigned char)*at) - 'a' + 10;
        at += at >= sixties ? 1 + strspn(at + 1, DIGITS) : 1;
        for (size_t i = 0; i < length || carry; i++) {
            carry += i < length ? out[i] * factor : 0;
            out[i] = (char)(carry % 10);
            carry /= 10;
            length += i == length;
        }
    }
    for (size_t i = 0; i < (length + 1) / 2; i++) {
        char low = out[i];
        out[i] = (char)('0' + out[length - 1 - i]);
        out[length - 1 - i] = (char)('0' + low);
    }
    out[length] = '\0';
}

enum { MAX_NUMBER_BYTES = 1000 };

static Node *read_number(const char *text, int base, Arena *arena, Error *error) {
    if (strlen(text) > MAX_NUMBER_BYTES) {
        error_set(error, "a number has more than %d digits", MAX_NUMBER_BYTES);
        return NULL;
    }
    char digits[MAX_NUMBER_BYTES + 1], decimal[2 * MAX_NUMBER_BYTES + 2] = "-", *end = digits;
    for (const char *at = text + (*text == '-' || *text == '+'); *at; at++)
        if (*at != '_')
            *end++ = *at;
    *end = '\0';
    if (base)
        write_decimal(digits, base, decimal + 1);
    const double size = base ? strtod(decimal + 1, NULL) : real_value(digits);
    const Node value = {.kind = NODE_NUMBER,
                        .count = base ? WRITTEN_AS_INTEGER : 0,
                        .number = *text == '-' ? -size : size};
    const char *spelling = base && size >= 0x1p53 ? decimal + (*text != '-') : text;
    return node_spelled(arena, value, spelling, strlen(spelling), error);
}

Node *yaml_scalar_read(const char *text, Arena *arena, Error *error) {
    const char *unsigned_text = text + (*text == '-' || *text == '+');
    const bool is_true = is_among(text, " yes Yes YES true True TRUE on On ON ");
    if (!*text || is_among(text, " ~ null Null NULL "))
        return node_new(arena, NODE_NULL, error);
    if (is_true || is_among(text, " no No NO false False FALSE off Off OFF "))
        return node_spelled(arena, (Node){.kind = NODE_BOOL, .number = is_true}, text, strlen(text),
                            error);
    if (is_among(text, " .nan .NaN .NAN "))
        return node_number(arena, NODE_NUMBER, NAN, error);
    if (is_among(unsigned_text, " .inf .Inf .INF "))
        return node_number(arena, NODE_NUMBER, *text == '-' ? -INFINITY : INFINITY, error);
    const int base = integer_base(unsigned_text);
    return base || is_real(unsigned_text) ? read_number(text, base, arena, error)
                                          : node_text(arena, text, strlen(text), error);
}
