// What older releases of DeePMD-kit meant by leaving a setting out.
#pragma once

#include "formats/model/common/model_contents.h"

// Adds the settings whose default has changed since they came in, and the release's conventions.
bool older_releases_complete(ModelFile *file, Error *error);
