// The files in a SavedModel's `assets` folder.
#pragma once

#include "formats/tensorflow/folder.h"
#include "formats/tensorflow/import.h"

// Makes the tensor that an encoded AssetFileDef names a constant with ASSET_BYTES. An asset that is
// missing, or lies outside `folder`, is a fault only when its bytes are read.
MUST_CHECK Status asset_attach(Importer *importer, Folder *folder, String encoded);
