// Arithmetic on weights while a model loads. Results are new matrices in the stream's scratch; once
// the stream has failed they have the right shape but no data.
#pragma once

#include "models/load/loader.h"

HostMatrix host_matrix_filled(Stream *stream, int rows, int columns, double value);
HostMatrix host_matrix_identity(Stream *stream, int size);
HostMatrix host_matrix_scaled(Stream *stream, HostMatrix values, double factor);
HostMatrix host_matrix_transposed(Stream *stream, HostMatrix values);
HostMatrix host_matrix_product(Stream *stream, HostMatrix left, HostMatrix right);

// The values times an orthogonal matrix that makes their first `rows` rows lower triangular.
HostMatrix host_matrix_rotated(Stream *stream, HostMatrix values, int rows);

// `count` rows or columns, from `first` on, in steps of `step`.
HostMatrix host_matrix_rows(Stream *stream, HostMatrix values, int first, int count, int step);
HostMatrix host_matrix_columns(Stream *stream, HostMatrix values, int first, int count, int step);

// The first may be empty.
HostMatrix host_matrix_beside(Stream *stream, HostMatrix left, HostMatrix right);
HostMatrix host_matrix_below(Stream *stream, HostMatrix top, HostMatrix bottom);

// Adds row i to row targets[i] of a result of `rows` rows. Without targets, nothing changes.
HostMatrix host_matrix_scatter_rows(Stream *stream, HostMatrix values, const int *targets,
                                    int rows);

// Copies that outlive the loading, on the host and in the backend.
HostMatrix host_matrix_keep(const Scope *scope, HostMatrix values);
Matrix host_matrix_upload(const Scope *scope, HostMatrix values);
Weights host_matrix_upload_weights(const Scope *scope, HostMatrix values);
