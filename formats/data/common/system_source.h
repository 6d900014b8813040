// A source of frames from any input that a SystemFinder can describe as DeePMD systems.
#pragma once

#include "formats/data/common/finder.h"
#include "formats/data/common/source.h"

// Takes over the finder, also on failure, which gives NULL. The source's `close` frees both.
DataSource *system_source_open(SystemFinder *finder, Error *error);
