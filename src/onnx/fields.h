#pragma once

// The numbers of onnx.proto, by message.

namespace stoker::onnx {

namespace model {
constexpr int kIrVersion = 1, kProducer = 2, kProducerVersion = 3, kVersion = 5, kGraph = 7, kImport = 8,
              kProperty = 14;
constexpr int kImportDomain = 1, kImportVersion = 2, kKey = 1, kValue = 2;
}  // namespace model

namespace graph {
constexpr int kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12;
}

namespace node {
constexpr int kInput = 1, kOutput = 2, kName = 3, kOperation = 4, kAttribute = 5, kDomain = 7;
}

namespace attribute {
constexpr int kName = 1, kFloat = 2, kInteger = 3, kText = 4, kTensor = 5, kGraph = 6, kFloats = 7,
              kIntegers = 8, kType = 20;
constexpr int kTypeOfAlternative[] = {2, 1, 3, 7, 5};
}  // namespace attribute

namespace tensor {
constexpr int kDimension = 1, kType = 2, kFloatData = 4, kInt32Data = 5, kInt64Data = 7, kName = 8,
              kBytes = 9, kDoubleData = 10, kUint64Data = 11, kExternal = 13;
// The types of the values.
constexpr int kFloats = 1, kUint8 = 2, kInt8 = 3, kUint16 = 4, kInt16 = 5, kInt32 = 6, kIntegers = 7,
              kFloat16 = 10, kDouble = 11, kUint32 = 12, kUint64 = 13, kBFloat16 = 16;
}  // namespace tensor

namespace value {
constexpr int kName = 1, kType = 2, kMeaning = 3;
constexpr int kTensor = 1, kElement = 1, kShape = 2, kDimension = 1, kSize = 1, kSymbol = 2;
}  // namespace value

}  // namespace stoker::onnx
