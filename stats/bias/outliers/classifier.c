#include "stats/bias/outliers/classifier.h"

#include "base/util.h"

#include <math.h>

#define MOST_OWN_SPREAD 1.0 // eV per atom; faults must not hide behind their own spread
enum { LEAST_POPULATION_FRAMES = 3 };

// `known` says that classifier->bounds holds for the whole system.
static bool read_frame(Classifier *classifier, bool known, ClassifiedFrame *frame) {
    if (!target_file_next_frame(classifier->file, &frame->stored, &frame->changed))
        return false;
    if (frame->changed && !known)
        classifier->bounds = null_model_bounds(
            classifier->null_model, &classifier->file->composition, classifier->file->run.periodic);
    frame->residual = frame->stored.target / classifier->bounds.atoms - classifier->bounds.target;
    return true;
}

static bool is_mistake(const Classifier *classifier, const ClassifiedFrame *frame) {
    const InlierBounds *bounds = &classifier->bounds;
    return classifier->null_model->fit->freedom > 0 &&
           fabs(frame->residual) > SYSTEM_LIMIT * bounds->tolerance.spread &&
           is_known_mistake(frame->stored.label / bounds->atoms, frame->residual, bounds->atoms);
}

// Classifies a residual of the frame's composition by the other systems. `noise` is the standard
// deviation that it has besides theirs.
static ResidualClass classify_residual(const Classifier *classifier, double residual,
                                       double noise) {
    const InlierBounds *bounds = &classifier->bounds;
    const Tolerance tolerance = bounds->tolerance;
    if (bounds->disputed)
        return CLASS_OUTLIER;
    if (!bounds->checked)
        return CLASS_UNCHECKED;
    const double limit = tolerance.limit * tolerance.spread, own = SYSTEM_LIMIT * noise;
    if (residual * residual <= limit * limit + own * own)
        return CLASS_INLIER;
    return null_model_allows(classifier->null_model, bounds, residual) ? CLASS_OTHER_POPULATION
                                                                       : CLASS_OUTLIER;
}

// Classifies the system's centre, for the frame's composition.
static ResidualClass classify_centre(const Classifier *classifier) {
    const InlierBounds *bounds = &classifier->bounds;
    const ResidualClass category =
        classify_residual(classifier, classifier->system.centre, classifier->system.noise);
    const double size = fabs(classifier->system.centre);
    if (category == CLASS_OUTLIER && !bounds->disputed && size <= bounds->polymorph)
        return CLASS_OTHER_POPULATION;
    if (category != CLASS_INLIER || size <= bounds->clear)
        return category;
    return size > bounds->suspect ? CLASS_OTHER_POPULATION : CLASS_UNCHECKED;
}

static double frame_limit(const Classifier *classifier) {
    return classifier->system.frame_limit *
           size_allowance(classifier->null_model->fit->summaries, classifier->bounds.atoms);
}

static ResidualClass classify_frame(const Classifier *classifier, const ClassifiedFrame *frame) {
    const ClassifiedSystem *system = &classifier->system;
    const double distance = fabs(frame->residual - system->centre);
    if (classifier->bounds.disputed || is_mistake(classifier, frame))
        return CLASS_OUTLIER;
    const ResidualClass usual = classify_centre(classifier);
    // A mixed system that stays can hold compositions for which its centre would not.
    if (distance <= frame_limit(classifier) && !(system->mixed && system->far))
        return system->far ? CLASS_OUTLIER : usual == CLASS_OUTLIER ? CLASS_INLIER : usual;
    // The frame may be unlike the rest of its system, so it is classified on its own.
    const ResidualClass alone =
        classify_residual(classifier, frame->residual, classifier->null_model->frame_spread);
    if (system->far)
        return distance <= fmin(frame_limit(classifier), fabs(frame->residual)) ||
                       distance <= FRAME_LIMIT * classifier->null_model->spread
                   ? CLASS_OUTLIER
                   : alone;
    if (system->mixed ? alone != CLASS_OUTLIER
                      : usual == CLASS_OTHER_POPULATION && alone == CLASS_INLIER)
        return alone;
    return distance <= system->population ? CLASS_OTHER_POPULATION : CLASS_OUTLIER;
}

static void measure_system(Classifier *classifier) {
    const NullModel *null_model = classifier->null_model;
    ClassifiedSystem *system = &classifier->system;
    Reservoir *residuals = &classifier->residuals;
    *system = (ClassifiedSystem){0};
    residuals->seen = 0;
    for (ClassifiedFrame frame; read_frame(classifier, false, &frame); system->frames++) {
        system->mixed |= frame.changed && system->frames > 0;
        system->mean += frame.residual;
        reservoir_add(residuals, frame.residual);
    }
    system->mean /= (double)system->frames;
    double own = 0;
    system->centre = reservoir_centre(residuals, &own);
    own = fmin(own, MOST_OWN_SPREAD);
    const int count = reservoir_count(residuals);
    system->noise = fmax(own, null_model->frame_spread) / sqrt(count);
    system->frame_limit = null_model->frame_limit * fmax(own, null_model->spread);
    int varied = 0;
    for (int i = 0; i < count; i++)
        varied += residuals->items[i].value > system->frame_limit &&
                  residuals->items[i].value <= null_model->gaps.phase;
    if (varied >= fmax(POPULATION_SHARE * count, LEAST_POPULATION_FRAMES))
        system->population = null_model->gaps.phase + system->frame_limit;
}

// Whether the centre stands apart, for the compositions of most frames.
static bool is_far(Classifier *classifier) {
    const ClassifiedSystem *system = &classifier->system;
    int64_t far_frames = 0;
    if (!system->mixed &&
        fabs(system->centre) <= SYSTEM_LIMIT * classifier->bounds.tolerance.spread)
        return classifier->bounds.disputed;
    target_file_restart_system(classifier->file);
    for (ClassifiedFrame frame; read_frame(classifier, !system->mixed, &frame);)
        far_frames +=
            classify_centre(classifier) == CLASS_OUTLIER || is_mistake(classifier, &frame);
    return 2 * far_frames > system->frames;
}

bool classifier_next_system(Classifier *classifier) {
    ClassifiedSystem *system = &classifier->system;
    if (!target_file_next_system(classifier->file))
        return false;
    measure_system(classifier);
    system->whole = system->far = is_far(classifier);
    target_file_restart_system(classifier->file);
    for (ClassifiedFrame frame; system->whole && read_frame(classifier, !system->mixed, &frame);) {
        ResidualClass category = classify_frame(classifier, &frame);
        system->whole = category == CLASS_OUTLIER || category == CLASS_UNCHECKED;
    }
    target_file_restart_system(classifier->file);
    return true;
}

bool classifier_next_frame(Classifier *classifier, ClassifiedFrame *frame) {
    if (!read_frame(classifier, !classifier->system.mixed, frame))
        return false;
    frame->category = classifier->system.whole ? CLASS_OUTLIER : classify_frame(classifier, frame);
    if (!classifier->bounds.determined)
        frame->residual =
            classifier->system.mixed ? 0 : frame->residual - classifier->system.centre;
    return true;
}
