#include "tools/dpstats/device.h"

#include "base/util.h"
#include "tools/cli/cli.h"

#include <stdlib.h>
#include <string.h>

void device_parse(const Option *option, char *text) {
    DeviceChoice *choice = option->value;
    static const char *const LEVELS[CPU_LEVEL_COUNT] = {"cpu:generic", "cpu:avx2", "cpu:avx512"};
    char *end = NULL;
    long number = strncmp(text, "cuda:", 5) == 0 ? strtol(text + 5, &end, 10) : 0;
    bool numbered = end && end > text + 5 && !*end && number >= 0 && number < 1024;
    choice->number = (int)number;
    choice->kind = numbered || strcmp(text, "cuda") == 0 ? DEVICE_CUDA
                   : strcmp(text, "cpu") == 0            ? DEVICE_CPU
                                                         : DEVICE_AUTO;
    for (CpuLevel level = 0; level < CPU_LEVEL_COUNT; level++)
        if (strcmp(text, LEVELS[level]) == 0) {
            choice->kind = DEVICE_CPU;
            choice->level = level;
            choice->has_level = true;
        }
    if (choice->kind == DEVICE_AUTO && strcmp(text, "auto") != 0)
        option_refuse(option, text, "auto, cpu, cuda or cuda:N");
}

bool device_open(const DeviceChoice *choice, bool for_plan, Backend *backend, Error *error) {
    const CpuLevel level = choice->has_level ? choice->level : cpu_best_level();
    if (level > cpu_best_level())
        return FAIL(error, "--device: this processor lacks those instructions");
    GpuStatus status =
        choice->kind == DEVICE_CPU ? GPU_ABSENT : gpu_open(choice->number, backend, error);
    if (status == GPU_ABSENT && choice->kind == DEVICE_CUDA && for_plan) {
        *backend = gpu_backend_defaults(choice->gpu_memory ? choice->gpu_memory : SIZE_MAX / 2);
        return true;
    }
    if (status == GPU_FAILED || (status == GPU_ABSENT && choice->kind == DEVICE_CUDA))
        return FAIL_IN(error, "cannot use the GPU (--device cpu runs without it)");
    if (status == GPU_ABSENT)
        *backend = cpu_backend(level);
    else if (choice->gpu_memory)
        backend->memory.limit = MIN(backend->memory.limit, choice->gpu_memory);
    if (status == GPU_ABSENT && choice->kind == DEVICE_AUTO)
        cli_say("%s on %s, since %s", for_plan ? "it would run" : "running", backend->description,
                error->message);
    else
        cli_say("%s on %s", for_plan ? "it would run" : "running", backend->description);
    return true;
}
