// The host ops, by the file that defines them. Each has the operands, attributes and meaning of the
// TensorFlow op that it is named for, unless a comment there says otherwise.
#pragma once

#include "ops/op.h"

// audio.c
extern const OpDef decode_wav_op, encode_wav_op, audio_spectrogram_op, mfcc_op;
// binning.c
extern const OpDef search_sorted_op, dense_bincount_op, sparse_bincount_op, ragged_bincount_op,
    histogram_fixed_width_op;
// crosses.c
extern const OpDef cross_op, row_splits_op;
// ctc.c
extern const OpDef ctc_decode_op;
// ctc_loss.c
extern const OpDef ctc_loss_op;
// decoding.c
extern const OpDef encode_base64_op, decode_base64_op, decode_raw_op, decode_csv_op;
// examples.c
extern const OpDef parse_features_op;
// fft.c
extern const OpDef fft_op;
// hashing.c
extern const OpDef string_to_hash_bucket_op, string_to_hash_bucket_fast_op,
    string_to_hash_bucket_strong_op, fingerprint_op;
// matrix.c
extern const OpDef lu_op, triangular_solve_op, cholesky_op, qr_op;
// numbers.c
extern const OpDef string_to_number_op, as_string_op, string_format_op;
// padded.c
extern const OpDef padded_where_op, padded_unique_op, padded_nms_op, padded_combined_nms_op;
// picture_writers.c
extern const OpDef encode_png_op, encode_jpeg_op;
// pictures.c
extern const OpDef decode_picture_op, picture_shape_op;
// ragged.c
extern const OpDef ragged_range_op, ragged_gather_op, ragged_tensor_to_sparse_op,
    ragged_to_dense_op;
// ragged_variants.c
extern const OpDef ragged_to_variant_op, ragged_from_variant_op;
// random.c
extern const OpDef random_key_op, random_reserve_op, random_op;
// regex.c
extern const OpDef regex_full_match_op, regex_replace_op;
// sampling.c
extern const OpDef crop_and_resize_op, scale_and_translate_op, projective_transform_op;
// selection.c
extern const OpDef where_op, unique_op, list_diff_op, dynamic_partition_op, dynamic_stitch_op;
// sparse.c
extern const OpDef sparse_to_dense_op, sparse_reshape_op, sparse_fill_empty_rows_op,
    ragged_fill_empty_rows_op, sparse_reorder_op, sparse_concat_op, sparse_slice_op,
    sparse_group_op;
// sparse_segments.c
extern const OpDef sparse_segment_op;
// special_functions.c
extern const OpDef bessel_op, betainc_op;
// spectral.c
extern const OpDef eigh_op, svd_op;
// splitting.c
extern const OpDef string_split_op, string_split_v2_op;
// strings.c
extern const OpDef string_lower_op, string_upper_op, string_strip_op, string_length_op, substr_op,
    join_op, unsorted_segment_join_op, string_ngrams_op;
// suppression.c
extern const OpDef nms_op, combined_nms_op;
// tables.c
extern const OpDef table_find_op, table_insert_op, table_remove_op, table_import_op, table_size_op,
    table_export_op, table_read_lines_op;
// unicode.c
extern const OpDef unicode_decode_op, unicode_encode_op, unicode_transcode_op, unicode_script_op;
