#include "pack/repeats/frame_classes.h"

#include "base/util.h"

FrameClasses frame_classes_new(Budget *budget) {
    return (FrameClasses){disk_array_new(sizeof(uint32_t), disk_array_share(budget), budget)};
}

static int64_t earlier_of(FrameClasses *classes, int64_t frame) {
    uint32_t step = 0;
    disk_array_get(&classes->steps, frame, &step);
    return frame - step;
}

static void set_earlier(FrameClasses *classes, int64_t frame, int64_t earlier) {
    disk_array_set(&classes->steps, frame, &(uint32_t){(uint32_t)(frame - earlier)});
}

int64_t frame_classes_first(FrameClasses *classes, int64_t frame) {
    for (int64_t parent; (parent = earlier_of(classes, frame)) != frame;) {
        int64_t next = earlier_of(classes, parent);
        if (next == parent)
            return parent;
        set_earlier(classes, frame, next);
        frame = next;
    }
    return frame;
}

void frame_classes_join(FrameClasses *classes, int64_t a, int64_t b) {
    a = frame_classes_first(classes, a);
    b = frame_classes_first(classes, b);
    if (a != b)
        set_earlier(classes, MAX(a, b), MIN(a, b));
}
