#include "host/one_node.h"

namespace sprat::testing {
namespace {

TEST(Quantize, RoundsTiesToEvenBeforeTheZeroPointAndSaturates) {
  EXPECT_TRUE(gives("quantize", {"float32[5] {1, 3, 5, -1, -3}", "float32[] {2}", "int8[] {1}"},
                    "int8[5] {1, 3, 3, 1, -1}"));
  EXPECT_TRUE(gives("quantize", {"float32[5] {1e30, -1e30, inf, -inf, nan}", "float32[] {1}", "int8[] {3}"},
                    "int8[5] {127, -128, 127, -128, -128}"));
  EXPECT_TRUE(gives("quantize", {"float32[2] {3e9, -3e9}", "float32[] {1}", "int32[] {0}"},
                    "int32[2] {2147483647, -2147483648}"));
  EXPECT_TRUE(gives("quantize", {"float32[2,2] {4, 8, 4, 8}", "float32[2,1] {1, 4}", "uint16[2,1] {0, 300}"},
                    "uint16[2,2] {4, 8, 301, 302}"));
}

TEST(Quantize, DividesInThePrecisionOfItsOperand) {
  // The exact quotients are 3.49999989 and 3002.67.
  EXPECT_TRUE(gives("quantize", {"float32[] {0.35}", "float32[] {0.1}", "uint8[] {0}"}, "uint8[] {4}"));
  EXPECT_TRUE(gives("quantize", {"float16[] {2252}", "float16[] {0.75}", "int16[] {0}"}, "int16[] {3002}"));
}

TEST(Dequantize, SubtractsWithoutWrapping) {
  EXPECT_TRUE(gives("dequantize", {"uint8[2] {0, 255}", "float32[] {0.5}", "uint8[] {200}"},
                    "float32[2] {-100, 27.5}"));
  EXPECT_TRUE(gives("dequantize", {"int8[1,2] {-128, 127}", "float16[1,2] {1, 2}", "int8[1,2] {127, -128}"},
                    "float16[1,2] {-255, 510}"));
  // The integer is rounded to 2^24 first.
  EXPECT_TRUE(
      gives("dequantize", {"int32[] {16777217}", "float32[] {3}", "int32[] {0}"}, "float32[] {50331648}"));
}

TEST(DynamicParameters, SpreadARangeThatHoldsZero) {
  const auto are = [](const char* x, const char* scale, const char* zero_point) {
    EXPECT_TRUE(gives("dynamic_scale", {x}, cat("float32[] {", scale, "}"))) << x;
    EXPECT_TRUE(gives("dynamic_zero_point", {x}, cat("uint8[] {", zero_point, "}"))) << x;
  };
  are("float32[3] {-5, 0, 505}", "2", "2");
  are("float32[2] {255, 510}", "2", "0");
  are("float32[] {-255}", "1", "255");
  are("float32[2,2] {0}", "1", "0");
  are("float32[2,0] {}", "1", "0");
  are("float32[3] {-1, nan, 1}", "nan", "0");
}

TEST(IntegerMatMul, SubtractsZeroPointsByRowAndColumn) {
  EXPECT_TRUE(
      gives("integer_matmul",
            {"uint8[2,2] {1, 2, 3, 4}", "int8[2,2] {1, 0, -1, 5}", "uint8[2,1] {1, 5}", "int8[1,2] {0, 2}"},
            "int32[2,2] {-1, 3, -1, 1}"));
  EXPECT_TRUE(
      gives("integer_matmul transpose_b=true",
            {"int8[2,1,2] {1, 2, 3, 4}", "uint8[2,2] {1, 0, 1, 5}", "int8[] {1}", "uint8[2,1] {0, 2}"},
            "int32[2,1,2] {0, 3, 2, 7}"));
  EXPECT_TRUE(gives("integer_matmul", {"int8[1,0] {}", "int8[0,1] {}", "int8[] {1}", "int8[] {1}"},
                    "int32[1,1] {0}"));
}

TEST(IntegerMatMul, Wraps) {
  // 40000 * 255 * 255 - 2^32
  EXPECT_TRUE(gives("integer_matmul",
                    {"uint8[1,40000] {255}", "uint8[40000,1] {255}", "uint8[] {0}", "uint8[] {0}"},
                    "int32[1,1] {-1693967296}"));
}

}  // namespace
}  // namespace sprat::testing
