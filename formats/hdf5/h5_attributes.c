#include "formats/hdf5/h5_attributes.h"

#include "formats/hdf5/h5_calls.h"

typedef struct {
    void (*found)(void *context, const char *object, const char *name);
    void *context;
    const char *object;
} Visit;

static herr_t visit_attribute(hid_t object, const char *name, const H5A_info_t *info,
                              void *context) {
    (void)object, (void)info;
    const Visit *visit = context;
    visit->found(visit->context, visit->object, name);
    return 0;
}

static herr_t visit_object(hid_t group, const char *path, const H5L_info_t *link, void *context) {
    Visit *visit = context;
    if (link && link->type != H5L_TYPE_HARD)
        return 0;
    visit->object = path;
    return H5Aiterate_by_name(group, path, H5_INDEX_NAME, H5_ITER_INC, NULL, visit_attribute, visit,
                              H5P_DEFAULT);
}

bool h5_visit_attributes(H5File *file, const char *group,
                         void (*found)(void *context, const char *object, const char *name),
                         void *context, Error *error) {
    H5_ENTER;
    Visit visit = {.found = found, .context = context};
    hid_t top = H5Gopen2(file->id, group, H5P_DEFAULT);
    if (!h5_check(top, file, group, error))
        return false;
    bool ok = h5_check(visit_object(top, ".", NULL, &visit), file, group, error) &&
              h5_check(H5Lvisit(top, H5_INDEX_NAME, H5_ITER_INC, visit_object, &visit), file, group,
                       error);
    H5Gclose(top);
    return ok;
}
