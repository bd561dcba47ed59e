// Ops that reach outside the model, and so are never run.
#include "lower/lowering.h"

#define READS(name)                                                                                \
    { "tf." #name, .refusal = "reads files" }
#define WRITES(name)                                                                               \
    { "tf." #name, .refusal = "writes files" }
#define PYTHON(name)                                                                               \
    { "tf." #name, .refusal = "calls Python" }

const Lowering tf_refusal_lowerings[] = {
    READS(CSVDataset),
    READS(CSVDatasetV2),
    READS(FixedLengthRecordDataset),
    READS(FixedLengthRecordDatasetV2),
    READS(GenerateVocabRemapping),
    READS(ImmutableConst),
    READS(LoadAndRemapMatrix),
    READS(MatchingFiles),
    READS(MatchingFilesDataset),
    READS(ReadFile),
    READS(ReaderRead),
    READS(ReaderReadUpTo),
    READS(ReaderReadUpToV2),
    READS(ReaderReadV2),
    READS(Restore),
    READS(RestoreSlice),
    READS(RestoreV2),
    READS(TFRecordDataset),
    READS(TFRecordDatasetV2),
    READS(TextLineDataset),
    WRITES(CreateSummaryDbWriter),
    WRITES(CreateSummaryFileWriter),
    WRITES(DatasetToTFRecord),
    WRITES(MergeV2Checkpoints),
    WRITES(Save),
    WRITES(SaveSlices),
    WRITES(SaveV2),
    WRITES(WriteFile),
    PYTHON(EagerPyFunc),
    PYTHON(PyFunc),
    PYTHON(PyFuncStateless),
    {0},
};
