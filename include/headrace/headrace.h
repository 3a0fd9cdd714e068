// The whole API.
#pragma once

#include "headrace/dataset.h"
#include "headrace/device.h"
#include "headrace/dlpack.h"
#include "headrace/element.h"
#include "headrace/error.h"
#include "headrace/image.h"
#include "headrace/io.h"
#include "headrace/iterator.h"
#include "headrace/operation.h"
#include "headrace/ops.h"
#include "headrace/options.h"
#include "headrace/queue.h"
#include "headrace/replicas.h"
#include "headrace/rng.h"
#include "headrace/stats.h"
#include "headrace/tensor.h"
