// Arithmetic on weights while a model loads. Results are new matrices in the lane's scratch; once
// the lane has failed they have the right shape but no data.
#pragma once

#include "models/loader.h"

Values values_filled(Lane *lane, int rows, int columns, double value);
Values values_identity(Lane *lane, int size);
Values values_scaled(Lane *lane, Values values, double factor);
Values values_transposed(Lane *lane, Values values);
Values values_product(Lane *lane, Values left, Values right);

// The values times an orthogonal matrix that makes their first `rows` rows lower triangular.
Values values_rotated(Lane *lane, Values values, int rows);

// `count` rows or columns, from `first` on, in steps of `step`.
Values values_rows(Lane *lane, Values values, int first, int count, int step);
Values values_columns(Lane *lane, Values values, int first, int count, int step);

// The first may be empty.
Values values_beside(Lane *lane, Values left, Values right);
Values values_below(Lane *lane, Values top, Values bottom);

// Adds row i to row places[i] of a result of `rows` rows. Without places, nothing changes.
Values values_placed(Lane *lane, Values values, const int *places, int rows);

// Copies that outlive the loading, on the host and in the backend.
Values values_keep(const Scope *scope, Values values);
Matrix values_upload(const Scope *scope, Values values);
Weights values_upload_weights(const Scope *scope, Values values);
