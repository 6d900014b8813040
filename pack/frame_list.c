#include "pack/frame_list.h"

void frame_list_init(FrameList *list, bool with_labels, Budget *budget) {
    *list =
        (FrameList){.systems = disk_array_new(sizeof(int64_t), disk_array_share(budget), budget)};
    repeats_init(&list->repeats, with_labels, budget);
}

void frame_list_close(FrameList *list) {
    repeats_close(&list->repeats);
    disk_array_free(&list->systems);
}

bool frame_list_add(FrameList *list, const Span *span, Error *error) {
    for (int frame = 0; frame < span->frames; frame++)
        disk_array_set(&list->systems, list->repeats.frames + frame, &span->system);
    return disk_array_check(&list->systems, error) && repeats_add(&list->repeats, span, error);
}

int64_t frame_list_class(FrameList *list, int64_t frame) {
    return frame_classes_first(&list->repeats.classes, frame);
}

int64_t frame_list_system(FrameList *list, int64_t frame) {
    int64_t system = 0;
    disk_array_get(&list->systems, frame, &system);
    return system;
}

bool frame_list_check(const FrameList *list, const Choice *choice, Error *error) {
    return disk_array_check(&list->repeats.classes.steps, error) &&
           disk_array_check(&list->systems, error) && choice_check(choice, error);
}
