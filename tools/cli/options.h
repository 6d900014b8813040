// An option is one entry of a table, which gives its parsing and its line of --help. The man pages
// and bash completion are made from that help.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Option Option;

// A table of them ends with one that has no name.
struct Option {
    const char *name;
    char letter;          // 0 for none
    const char *argument; // in capitals, or choices as "a|b"; NULL if it takes none
    const char *help;     // NULL to share the next option's
    // Stores the argument in `value`. It exits on wrong usage.
    void (*parse)(const Option *option, char *text);
    void *value;
    uint64_t least, most; // for option_integer; option_part takes the second
    unsigned commands;    // where commands share a table, a bit for each that takes the option
    bool given;           // set by options_parse
};

typedef struct {
    char **items;
    int count;
} Words;

typedef struct {
    int number, count; // from 1; both 0 unless given
} PartNumber;

// Parsers, and the type of their `value`.
void option_flag(const Option *option, char *text);     // bool
void option_text(const Option *option, char *text);     // const char *
void option_choice(const Option *option, char *text);   // const char *, one of the argument's
void option_texts(const Option *option, char *text);    // Words; it may be repeated
void option_integer(const Option *option, char *text);  // uint64_t
void option_fraction(const Option *option, char *text); // double, between 0 and 1
void option_size(const Option *option, char *text);     // size_t, in bytes
void option_part(const Option *option, char *text);     // PartNumber

// Exits with "--NAME takes WHAT, not 'TEXT'".
_Noreturn void option_refuse(const Option *option, const char *text, const char *what, ...)
    __attribute__((format(printf, 3, 4)));

// `tables` ends in NULL. Returns the operands, which are the last of argv.
Words options_parse(Option *const *tables, int argc, char **argv);

// NULL if there is no such option.
const Option *options_find(const Option *table, const char *name);

// Prints the option's part of --help.
void option_print_help(const Option *option);
