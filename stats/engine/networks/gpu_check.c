#include "stats/engine/networks/gpu_check.h"

#include <math.h>

#define TOLERANCE 1e-4 // eV per atom

bool gpu_check_open(GpuCheck *check, const Model *model, Budget *budget, Error *error) {
    check->cpu = cpu_backend(cpu_best_level());
    check->is_due = true;
    return loaded_network_open(&check->on_cpu, model, &check->cpu, 1, budget, error);
}

void gpu_check_close(GpuCheck *check) {
    loaded_network_close(&check->on_cpu);
}

static double frame_energy(const PassFrames *pass, int index) {
    const double *energies = pass_frames_energies(pass, index);
    double sum = 0;
    for (int i = 0; i < pass_frames_span(pass, index)->atoms; i++)
        sum += energies[i];
    return sum;
}

bool gpu_check_before(GpuCheck *check, PassFrames pass, Error *error) {
    for (int i = 0, atoms = 0; i < pass.count && atoms < GPU_CHECK_ATOMS; i++) {
        if (!loaded_network_run(&check->on_cpu, pass_frames_slice(pass, i, 1), NULL, error))
            return false;
        check->energies[check->count++] = frame_energy(&pass, i);
        atoms += pass_frames_span(&pass, i)->atoms;
    }
    gpu_check_close(check);
    return true;
}

bool gpu_check_after(const GpuCheck *check, PassFrames pass, Error *error) {
    for (int i = 0; i < check->count; i++) {
        const double on_gpu = frame_energy(&pass, i), on_cpu = check->energies[i];
        if (!(fabs(on_gpu - on_cpu) <= TOLERANCE * pass_frames_span(&pass, i)->atoms)) {
            error_set(error, "the GPU gives %.6f eV and the CPU %.6f eV; use --device cpu", on_gpu,
                      on_cpu);
            return pass_frames_prefix_error(&pass, i, error);
        }
    }
    return true;
}
