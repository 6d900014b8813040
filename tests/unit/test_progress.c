#include "tests/unit/common.h"
#include "tools/cli/progress_bar.h"

static void assert_line(int width, int64_t frames, double fraction, double seconds,
                        const char *expected) {
    char text[200];
    progress_bar_format(text, sizeof text, width, frames, fraction, seconds);
    assert_string_equal(text, expected);
}

static void lines_give_the_rate_and_the_time_left(void **state) {
    (void)state;
    assert_line(8, 1000, 0.25, 10, "[##      ] 25%, 1000 frames, 100 frames/s, 30 s left");
    assert_line(0, 50, 0.01, 100, "1%, 50 frames, 0.50 frames/s, 2 h 45 min left");
    assert_line(8, 1000, -1, 10, "1000 frames, 100 frames/s");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(lines_give_the_rate_and_the_time_left)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
