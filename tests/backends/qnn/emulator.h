// Qualcomm's emulator of the NPU, from the onnxruntime-qnn wheel.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "backends/qnn/device/npu.h"

namespace sprat::testing {

/// Makes the emulator the one that "qnn" opens.
class OnEmulator : public ::testing::Test {
 protected:
  void SetUp() override {
#ifndef __x86_64__
    GTEST_SKIP() << "Qualcomm's emulator runs only on x86-64";
#endif
    ASSERT_NE(std::string_view(SPRAT_QNN_FOLDER), "") << "the build found no QNN; run `pip install --no-deps "
                                                         "onnxruntime-qnn` in .venv, and configure again";
    for (const char* variable : {"QNN_SDK_ROOT", "SPRAT_QNN_LIBRARY"}) unsetenv(variable);
    qnn::set_default_folder(SPRAT_QNN_FOLDER);
  }
  void TearDown() override { qnn::set_default_folder(""); }
};

}  // namespace sprat::testing
