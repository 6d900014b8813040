// Sorting in memory, with one merge, and with runs that are merged twice.
#include "base/files/disk_sort.h"
#include "base/util.h"
#include "tests/unit/common.h"

static int compare_keys(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

// Each key occurs twice. Returns whether a file was used.
static bool sort_keys(uint32_t count, size_t size) {
    static uint32_t record[2 * KIB];
    Error error;
    Budget budget = {.kind = "host", .option = "--memory", .limit = MIB + 64 * KIB};
    Arena arena = {.budget = &budget};
    DiskSort sort = {.arena = &arena, .size = size, .compare = compare_keys};
    for (uint64_t i = 0; i < count; i++) {
        record[0] = record[size / sizeof *record - 1] = (uint32_t)(i * 1000003 % count / 2);
        assert_true(disk_sort_add(&sort, record, &error));
    }
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(disk_sort_next(&sort, record, &error), NEXT_READY);
        assert_int_equal(record[0], i / 2);
        assert_int_equal(record[size / sizeof *record - 1], i / 2);
    }
    assert_int_equal(disk_sort_next(&sort, record, &error), NEXT_END);
    bool used_file = sort.file != NULL;
    disk_sort_close(&sort);
    arena_free(&arena);
    return used_file;
}

static void what_fits_needs_no_file(void **state) {
    (void)state;
    assert_false(sort_keys(0, 8));
    assert_false(sort_keys(1, 8));
    assert_false(sort_keys(MIB / 64, 64));
}

static void any_number_of_runs_takes_the_same_memory(void **state) {
    (void)state;
    assert_true(sort_keys(MIB / 64 + 1, 64));
    assert_true(sort_keys(100000, 44));
    assert_true(sort_keys(128 * 130 + 5, 8 * KIB));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_fits_needs_no_file),
                                       cmocka_unit_test(any_number_of_runs_takes_the_same_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
