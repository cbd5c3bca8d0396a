// The real kernels, built for the host. This is also how clang-tidy sees them.

#include "backend/cuda/kernels/aligned_loss.cu"
#include "backend/cuda/kernels/attention.cu"
#include "backend/cuda/kernels/elementwise.cu"
#include "backend/cuda/kernels/gate.cu"
#include "backend/cuda/kernels/normalization.cu"
#include "backend/cuda/kernels/optimizer.cu"
#include "backend/cuda/kernels/padding.cu"
#include "backend/cuda/kernels/paint.cu"
#include "backend/cuda/kernels/pooling.cu"
#include "backend/cuda/kernels/reorg.cu"
#include "backend/cuda/kernels/slot_loss.cu"
