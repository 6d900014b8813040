#include "stats/bias/outliers/judge.h"

#include "base/util.h"

#include <math.h>

#define MOST_OWN_SPREAD 1.0 // eV per atom; faults must not hide behind their own spread
enum { LEAST_POPULATION_FRAMES = 3 };

// `known` says that judge->expected holds for the whole system.
static bool read_frame(Judge *judge, bool known, JudgedFrame *frame) {
    if (!target_file_next_frame(judge->target_file, &frame->spilled, &frame->changed))
        return false;
    if (frame->changed && !known)
        judge->expected = expectation_of(judge->expectations, &judge->target_file->composition,
                                         judge->target_file->run.periodic);
    frame->residual = frame->spilled.target / judge->expected.atoms - judge->expected.target;
    return true;
}

static bool is_mistake(const Judge *judge, const JudgedFrame *frame) {
    const Expectation *expected = &judge->expected;
    return judge->expectations->fit->freedom > 0 &&
           fabs(frame->residual) > SYSTEM_LIMIT * expected->tolerance.spread &&
           is_known_mistake(frame->spilled.label / expected->atoms, frame->residual,
                            expected->atoms);
}

// Judges a residual of the frame's composition by the other systems. `noise` is the standard
// deviation that it has besides theirs.
static Verdict against_fit(const Judge *judge, double residual, double noise) {
    const Expectation *expected = &judge->expected;
    const Tolerance tolerance = expected->tolerance;
    if (expected->disputed)
        return VERDICT_APART;
    if (!expected->checked)
        return VERDICT_UNCHECKED;
    const double limit = tolerance.limit * tolerance.spread, own = SYSTEM_LIMIT * noise;
    if (residual * residual <= limit * limit + own * own)
        return VERDICT_USUAL;
    return expectation_allows(judge->expectations, expected, residual) ? VERDICT_VARIED
                                                                       : VERDICT_APART;
}

// Judges the system's centre, for the frame's composition.
static Verdict centre_verdict(const Judge *judge) {
    const Expectation *expected = &judge->expected;
    const Verdict verdict = against_fit(judge, judge->system.centre, judge->system.noise);
    const double size = fabs(judge->system.centre);
    if (verdict == VERDICT_APART && !expected->disputed && size <= expected->polymorph)
        return VERDICT_VARIED;
    if (verdict != VERDICT_USUAL || size <= expected->clear)
        return verdict;
    return size > expected->suspect ? VERDICT_VARIED : VERDICT_UNCHECKED;
}

static double frame_limit(const Judge *judge) {
    return judge->system.frame_limit *
           size_allowance(judge->expectations->fit->summaries, judge->expected.atoms);
}

static Verdict frame_verdict(const Judge *judge, const JudgedFrame *frame) {
    const JudgedSystem *system = &judge->system;
    const double distance = fabs(frame->residual - system->centre);
    if (judge->expected.disputed || is_mistake(judge, frame))
        return VERDICT_APART;
    const Verdict usual = centre_verdict(judge);
    // A mixed system that stays can hold compositions for which its centre would not.
    if (distance <= frame_limit(judge) && !(system->mixed && system->far))
        return system->far ? VERDICT_APART : usual == VERDICT_APART ? VERDICT_USUAL : usual;
    // The frame may be unlike the rest of its system, so it is judged on its own.
    const Verdict alone = against_fit(judge, frame->residual, judge->expectations->frame_spread);
    if (system->far)
        return distance <= fmin(frame_limit(judge), fabs(frame->residual)) ||
                       distance <= FRAME_LIMIT * judge->expectations->spread
                   ? VERDICT_APART
                   : alone;
    if (system->mixed ? alone != VERDICT_APART : usual == VERDICT_VARIED && alone == VERDICT_USUAL)
        return alone;
    return distance <= system->population ? VERDICT_VARIED : VERDICT_APART;
}

static void measure_system(Judge *judge) {
    const Expectations *expectations = judge->expectations;
    JudgedSystem *system = &judge->system;
    Reservoir *residuals = &judge->residuals;
    *system = (JudgedSystem){0};
    residuals->seen = 0;
    for (JudgedFrame frame; read_frame(judge, false, &frame); system->frames++) {
        system->mixed |= frame.changed && system->frames > 0;
        system->mean += frame.residual;
        reservoir_add(residuals, frame.residual);
    }
    system->mean /= (double)system->frames;
    double own = 0;
    system->centre = reservoir_centre(residuals, &own);
    own = fmin(own, MOST_OWN_SPREAD);
    const int count = reservoir_count(residuals);
    system->noise = fmax(own, expectations->frame_spread) / sqrt(count);
    system->frame_limit = expectations->frame_limit * fmax(own, expectations->spread);
    int varied = 0;
    for (int i = 0; i < count; i++)
        varied += residuals->items[i].value > system->frame_limit &&
                  residuals->items[i].value <= expectations->variety.phase;
    if (varied >= fmax(POPULATION_SHARE * count, LEAST_POPULATION_FRAMES))
        system->population = expectations->variety.phase + system->frame_limit;
}

// Whether the centre stands apart, for the compositions of most frames.
static bool is_far(Judge *judge) {
    const JudgedSystem *system = &judge->system;
    int64_t votes = 0;
    if (!system->mixed && fabs(system->centre) <= SYSTEM_LIMIT * judge->expected.tolerance.spread)
        return judge->expected.disputed;
    target_file_restart_system(judge->target_file);
    for (JudgedFrame frame; read_frame(judge, !system->mixed, &frame);)
        votes += centre_verdict(judge) == VERDICT_APART || is_mistake(judge, &frame);
    return 2 * votes > system->frames;
}

bool judge_next_system(Judge *judge) {
    JudgedSystem *system = &judge->system;
    if (!target_file_next_system(judge->target_file))
        return false;
    measure_system(judge);
    system->whole = system->far = is_far(judge);
    target_file_restart_system(judge->target_file);
    for (JudgedFrame frame; system->whole && read_frame(judge, !system->mixed, &frame);) {
        Verdict verdict = frame_verdict(judge, &frame);
        system->whole = verdict == VERDICT_APART || verdict == VERDICT_UNCHECKED;
    }
    target_file_restart_system(judge->target_file);
    return true;
}

bool judge_next_frame(Judge *judge, JudgedFrame *frame) {
    if (!read_frame(judge, !judge->system.mixed, frame))
        return false;
    frame->verdict = judge->system.whole ? VERDICT_APART : frame_verdict(judge, frame);
    if (!judge->expected.determined)
        frame->residual = judge->system.mixed ? 0 : frame->residual - judge->system.centre;
    return true;
}
