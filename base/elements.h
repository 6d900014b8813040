// The chemical elements.
#pragma once

enum { ELEMENT_COUNT = 118 };

// 0 if the symbol is not an element's.
int element_number(const char *symbol);

// `number` is from 1 to ELEMENT_COUNT.
const char *element_symbol(int number);

// By atomic number; names that are not elements' come last, in their order.
void elements_sort(const char **symbols, int count);
