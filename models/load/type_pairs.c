#include "models/load/type_pairs.h"

bool type_pairs_mark(const Node *list, int types, bool *table) {
    for (int i = 0; node_is(list, NODE_LIST) && i < list->count; i++) {
        const Node *pair = list->entries[i].value;
        if (!node_is(pair, NODE_LIST) || pair->count != 2 ||
            !node_is_integer(pair->entries[0].value, 0, types - 1) ||
            !node_is_integer(pair->entries[1].value, 0, types - 1))
            return false;
        int a = (int)pair->entries[0].value->number, b = (int)pair->entries[1].value->number;
        table[a * types + b] = table[b * types + a] = true;
    }
    return true;
}
