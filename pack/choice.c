#include "pack/choice.h"

Choice choice_new(Budget *budget) {
    size_t memory = disk_array_share(budget) / 4; // it is mostly read in order
    return (Choice){.frames = disk_array_new(sizeof(bool), memory, budget),
                    .systems = disk_array_new(sizeof(int64_t), memory, budget)};
}

void choice_free(Choice *choice) {
    disk_array_free(&choice->frames);
    disk_array_free(&choice->systems);
}

void choice_add(Choice *choice, int64_t system, bool keep) {
    disk_array_set(&choice->frames, choice->frame_count++, &keep);
    if (keep && choice_system(choice, system) < 0)
        disk_array_set(&choice->systems, system, &(int64_t){++choice->kept_systems});
}

bool choice_has_frame(Choice *choice, int64_t frame) {
    bool keep = false;
    disk_array_get(&choice->frames, frame, &keep);
    return keep;
}

int64_t choice_system(Choice *choice, int64_t system) {
    int64_t number = 0;
    disk_array_get(&choice->systems, system, &number);
    return number - 1;
}

bool choice_check(const Choice *choice, Error *error) {
    return disk_array_check(&choice->frames, error) && disk_array_check(&choice->systems, error);
}
