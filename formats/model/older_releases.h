// What older releases of DeePMD-kit meant by leaving a setting out.
#pragma once

#include "formats/model/model_file.h"

// Adds the settings whose default has changed since they came in.
bool older_releases_complete(ModelFile *file, Error *error);
