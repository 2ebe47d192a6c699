// The numbers that shaders and the host agree on. It is both GLSL and C++.

// Element types, in the order of DType. In a shader every float is the bits of a float32, and every narrow
// integer is extended to 32 bits.
const uint kF32 = 0;
const uint kF16 = 2;
const uint kBf16 = 3;
const uint kI8 = 4;
const uint kI16 = 5;
const uint kI32 = 6;
const uint kI64 = 7;
const uint kU8 = 8;
const uint kU16 = 9;
const uint kU32 = 10;
const uint kU64 = 11;
const uint kBool = 12;
// An operand whose elements are their own offsets, and one that is not there.
const uint kCounting = 13;
const uint kAbsent = 15;

// How four neighbouring columns lie. An operand's form is its type plus one of these.
const uint kStrided = 0;
const uint kAligned = 16;
const uint kRepeated = 32;

// Elementwise operations. An instruction has, from its lowest bit: 6 bits of operation, 5 for each of three
// registers, 4 for the operands' type and 4 for the result's.
const uint kNone = 0;
const uint kAbs = 1;
const uint kNeg = 2;
const uint kSign = 3;
const uint kFloor = 4;
const uint kCeil = 5;
const uint kRound = 6;
const uint kSqrt = 7;
const uint kExp = 8;
const uint kLog = 9;
const uint kSin = 10;
const uint kCos = 11;
const uint kTanh = 12;
const uint kErf = 13;
const uint kSigmoid = 14;
const uint kClamp = 15;
const uint kIsNan = 16;
const uint kNot = 17;
const uint kCast = 18;
const uint kAdd = 19;
const uint kSub = 20;
const uint kMul = 21;
const uint kDiv = 22;
const uint kPow = 23;
const uint kFloorMod = 24;
const uint kTruncMod = 25;
const uint kMin = 26;
const uint kMax = 27;
const uint kEqual = 28;
const uint kLess = 29;
const uint kLessEqual = 30;
const uint kAnd = 31;
const uint kOr = 32;
const uint kXor = 33;
const uint kSelect = 34;
const uint kQuantize = 35;
const uint kDequantize = 36;
const uint kGelu = 37;
const uint kGeluTanh = 38;
const uint kSilu = 39;
const uint kHardSwish = 40;
const uint kAtan = 41;

// A chain's registers are its tensors, then its numbers, then the result of each instruction.
const uint kChainTensors = 7;
const uint kChainNumbers = 8;
const uint kChainLength = 16;
