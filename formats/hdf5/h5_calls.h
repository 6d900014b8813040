// What this folder's files share in calling HDF5.
#pragma once

#include "formats/hdf5/h5_file.h"

#include <hdf5.h>

// HDF5 is not always built to be thread-safe. This holds a lock until the end of the block.
#define H5_ENTER __attribute__((cleanup(h5_leave), unused)) int h5_entered = h5_enter()
int h5_enter(void);
void h5_leave(const int *unused);

// Lets other threads in until the end of the block. An arena may wait for them before it grows.
#define H5_PAUSE __attribute__((cleanup(h5_resume), unused)) int h5_paused = h5_pause()
int h5_pause(void);
void h5_resume(const int *unused);

// Call this straight after the call that failed: the next one clears HDF5's error stack.
bool h5_check(int64_t status, const H5File *file, const char *object, Error *error);

// As h5py spells it. The caller closes the result.
hid_t h5_number_type(NumberType number);
