#include "formats/rounding.h"

#include <float.h>
#include <math.h>

#define NOTICEABLE_EV 1e-3
enum { HALF_MANT_DIG = 11 };

void rounding_watch(Rounding *rounding, const Span *span) {
    const Array *energies = span_array(span, "energy");
    if (!energies || (energies->type != NUMBER_F32 && energies->type != NUMBER_F16))
        return;
    bool single = energies->type == NUMBER_F32;
    double worst = NOTICEABLE_EV, worst_energy = 0;
    int frame = -1;
    for (int i = 0; i < span->frames; i++) {
        double energy = 0;
        numbers_to_double(energies->type, energies->data, i, 1, &energy);
        double half_step =
            energy ? ldexp(1, ilogb(energy) - (single ? FLT_MANT_DIG : HALF_MANT_DIG)) : 0;
        if (half_step > worst)
            worst = half_step, worst_energy = energy, frame = i;
    }
    if (frame < 0)
        return;
    pthread_mutex_lock(&rounding->lock);
    bool earlier = span->system != rounding->system ? span->system < rounding->system
                                                    : span->first_frame + frame < rounding->frame;
    if (worst > rounding->worst || (worst == rounding->worst && earlier)) {
        rounding->worst = worst;
        rounding->system = span->system;
        rounding->frame = span->first_frame + frame;
        error_set(&rounding->warning,
                  "%s has rounded the energy %.9g eV by up to %.1f meV; save energies as float64",
                  single ? "float32" : "float16", worst_energy, 1e3 * worst);
        span_blame(span, frame, &rounding->warning);
    }
    pthread_mutex_unlock(&rounding->lock);
}
