#include "base/pipeline.h"
#include "tests/unit/common.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

enum { ITEMS = 300, SLOTS = 7, TASKS = 5, CAPACITY = 10 };

typedef struct {
    int number, place;
    atomic_int leaves;
} Item;

typedef struct {
    int produced, placed, failing_from;
    atomic_int in_flight;
    atomic_bool overfull;
} Run;

static Next produce(void *context, void *item, size_t *bytes, Error *error) {
    Run *run = context;
    (void)error;
    *(Item *)item = (Item){.number = run->produced};
    *bytes = 3;
    return run->produced++ < ITEMS ? NEXT_READY : NEXT_END;
}

static void leaf(void *item, int index, Worker *worker) {
    (void)index, (void)worker;
    ((Item *)item)->leaves++;
    sched_yield();
}

static void branch(void *item, int index, Worker *worker) {
    (void)index;
    worker_share(worker, TASKS, leaf, item);
}

static bool spread(void *context, void *pointer, Worker *worker, Error *error) {
    Run *run = context;
    Item *item = pointer;
    if (++run->in_flight > CAPACITY / 3)
        run->overfull = true;
    worker_share(worker, item->number % TASKS, branch, item);
    return item->number < run->failing_from || FAIL(error, "item %d", item->number);
}

static bool place(void *context, void *item, Worker *worker, Error *error) {
    (void)worker, (void)error;
    ((Item *)item)->place = ((Run *)context)->placed++;
    return true;
}

// Takes up to `wanted` items, checks them, and returns what came after.
static Next take_items(int threads, int failing_from, int wanted, Error *error) {
    static const Step STEPS[] = {{.run = spread}, {.run = place, .ordered = true}};
    Item items[SLOTS];
    Run run = {.failing_from = failing_from};
    Pipeline *pipeline =
        pipeline_start(&(PipelineSpec){&run, produce, STEPS, 2, items, sizeof(Item), SLOTS, threads,
                                       CAPACITY, NULL},
                       error);
    assert_non_null(pipeline);
    void *taken = NULL;
    for (int number = 0; number < wanted; number++) {
        assert_int_equal(pipeline_take(pipeline, &taken, error), NEXT_READY);
        Item *item = taken;
        assert_int_equal(item->number, number);
        assert_int_equal(item->place, number);
        assert_int_equal(item->leaves, number % TASKS * TASKS);
        run.in_flight--;
    }
    Next next = pipeline_take(pipeline, &taken, error);
    pipeline_stop(pipeline);
    assert_false(run.overfull);
    return next;
}

static void items_come_in_order_within_the_capacity(void **state) {
    Error error;
    (void)state;
    for (int threads = 1; threads <= 16; threads *= 2)
        assert_int_equal(take_items(threads, ITEMS, ITEMS, &error), NEXT_END);
}

static void the_first_failure_is_reported(void **state) {
    (void)state;
    for (int first = 0; first < 40; first++) {
        Error error;
        char expected[32];
        assert_int_equal(take_items(6, first, first, &error), NEXT_FAILED);
        snprintf(expected, sizeof expected, "item %d", first);
        assert_string_equal(error.message, expected);
    }
}

static void it_stops_with_work_in_flight(void **state) {
    Error error;
    (void)state;
    for (int wanted = 0; wanted < 40; wanted++)
        assert_int_equal(take_items(6, ITEMS, wanted, &error), NEXT_READY);
}

typedef struct {
    Arena arena;
    int number;
} Load;

enum { LOAD_BYTES = 64 << 10, LARGEST_LOAD = 9, READ_AHEAD = 3 * LOAD_BYTES };

static Next produce_load(void *context, void *item, size_t *bytes, Error *error) {
    Load *load = item;
    (void)bytes;
    load->number = ((Run *)context)->produced++;
    arena_reset(&load->arena, 0);
    if (load->number == ITEMS)
        return NEXT_END;
    return arena_alloc(&load->arena, 1, 1, error) ? NEXT_READY : NEXT_FAILED;
}

static bool fill_load(void *context, void *item, Worker *worker, Error *error) {
    Load *load = item;
    (void)context, (void)worker;
    for (int i = 1; i < load->number % (LARGEST_LOAD + 1); i++, sched_yield())
        if (!arena_alloc(&load->arena, LOAD_BYTES - 64, 1, error))
            return false;
    return true;
}

static void arenas_hold_the_capacity_and_one_item_without_any_estimate(void **state) {
    static const Step STEPS[] = {{.run = fill_load}};
    (void)state;
    for (int threads = 1; threads <= 16; threads *= 2) {
        Budget budget = {.kind = "host", .option = "", .limit = 1 << 30};
        Load loads[SLOTS];
        Error error;
        for (int i = 0; i < SLOTS; i++)
            loads[i].arena = (Arena){.budget = &budget, .block_bytes = LOAD_BYTES};
        Run run = {0};
        Pipeline *pipeline = pipeline_start(&(PipelineSpec){.context = &run,
                                                            .produce = produce_load,
                                                            .steps = STEPS,
                                                            .step_count = 1,
                                                            .items = loads,
                                                            .item_size = sizeof *loads,
                                                            .slots = SLOTS,
                                                            .threads = threads,
                                                            .capacity = READ_AHEAD,
                                                            .arena = &loads->arena},
                                            &error);
        void *taken = NULL;
        for (int number = 0; number < ITEMS; number++)
            assert_int_equal(pipeline_take(pipeline, &taken, &error), NEXT_READY);
        pipeline_stop(pipeline);
        assert_in_range(budget.peak - threads * PIPELINE_THREAD_BYTES, budget.largest_item,
                        budget.largest_item + READ_AHEAD);
        for (int i = 0; i < SLOTS; i++)
            arena_free(&loads[i].arena);
        assert_int_equal(budget.used, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_come_in_order_within_the_capacity),
        cmocka_unit_test(arenas_hold_the_capacity_and_one_item_without_any_estimate),
        cmocka_unit_test(the_first_failure_is_reported),
        cmocka_unit_test(it_stops_with_work_in_flight)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
