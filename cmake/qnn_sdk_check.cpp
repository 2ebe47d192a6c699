// Compares sprat's declarations with the headers of the user's own SDK. Compiling it is the check.
#include <HTP/QnnHtpCommon.h>
#include <HTP/QnnHtpContext.h>
#include <HTP/QnnHtpDevice.h>
#include <HTP/QnnHtpGraph.h>
#include <QnnInterface.h>
#include <System/QnnSystemInterface.h>

#include <array>
#include <cstddef>

#include "backends/qnn/device/library.h"

namespace sprat::qnn::abi {
namespace {

// The size of the result, and then of each argument.
template <class Result, class... Arguments>
constexpr std::array<size_t, 1 + sizeof...(Arguments)> widths(Result (*)(Arguments...)) {
  return {sizeof(Result), sizeof(Arguments)...};
}

#define SAME_NUMBER(ours, theirs) static_assert(static_cast<uint64_t>(ours) == static_cast<uint64_t>(theirs))
#define SAME_SIZE(Ours, Theirs) static_assert(sizeof(Ours) == sizeof(Theirs))
#define SAME_PLACE(Ours, ours, Theirs, theirs) static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs))
#define SAME_FIELD(Ours, ours, Theirs, theirs) \
  SAME_PLACE(Ours, ours, Theirs, theirs);      \
  static_assert(sizeof(Ours{}.ours) == sizeof(Theirs{}.theirs))
#define SAME_CALL(Ours, ours, Theirs, theirs) \
  SAME_PLACE(Ours, ours, Theirs, theirs);     \
  static_assert(widths(decltype(Ours{}.ours){}) == widths(decltype(Theirs{}.theirs){}))
#define SAME_HTP_CALL(ours, theirs) SAME_CALL(Calls, ours, QNN_INTERFACE_VER_TYPE, theirs)
#define SAME_SETTING(Theirs, theirs)          \
  SAME_FIELD(Setting, key, Theirs, option);   \
  SAME_PLACE(Setting, value, Theirs, theirs); \
  static_assert(sizeof(Setting) >= sizeof(Theirs))

SAME_NUMBER(kTestedInterface.major, QNN_API_VERSION_MAJOR);
SAME_NUMBER(kTestedInterface.minor, QNN_API_VERSION_MINOR);
SAME_NUMBER(kTestedSystemInterface.major, QNN_SYSTEM_API_VERSION_MAJOR);
SAME_NUMBER(kTestedSystemInterface.minor, QNN_SYSTEM_API_VERSION_MINOR);
SAME_NUMBER(kHtpBackend, QNN_BACKEND_ID_HTP);
SAME_SIZE(Status, Qnn_ErrorHandle_t);
SAME_NUMBER(kNotSupported, QNN_COMMON_ERROR_NOT_SUPPORTED);
SAME_NUMBER(kNoMemory, QNN_COMMON_ERROR_MEM_ALLOC);
SAME_NUMBER(kSystemFault, QNN_COMMON_ERROR_SYSTEM);
SAME_NUMBER(kOtherPlatform, QNN_COMMON_ERROR_PLATFORM_NOT_SUPPORTED);
SAME_NUMBER(kMismatchedLibraries, QNN_COMMON_ERROR_INCOMPATIBLE_BINARIES);
SAME_NUMBER(kBinaryOfOtherVersion, QNN_CONTEXT_ERROR_BINARY_VERSION);
SAME_NUMBER(kBinaryUnreadable, QNN_CONTEXT_ERROR_CREATE_FROM_BINARY);
SAME_NUMBER(kBinaryOfOtherDevice, QNN_CONTEXT_ERROR_BINARY_CONFIGURATION);

SAME_FIELD(Provider, backend, QnnInterface_t, backendId);
SAME_FIELD(Provider, version, QnnInterface_t, apiVersion.coreApiVersion);
SAME_PLACE(Provider, calls, QnnInterface_t, QNN_INTERFACE_VER_NAME);
SAME_HTP_CALL(create_backend, backendCreate);
SAME_HTP_CALL(build_id, backendGetBuildId);
SAME_HTP_CALL(validate, backendValidateOpConfig);
SAME_HTP_CALL(free_backend, backendFree);
SAME_HTP_CALL(create_context, contextCreate);
SAME_HTP_CALL(binary_size, contextGetBinarySize);
SAME_HTP_CALL(write_binary, contextGetBinary);
SAME_HTP_CALL(load_context, contextCreateFromBinary);
SAME_HTP_CALL(free_context, contextFree);
SAME_HTP_CALL(create_graph, graphCreate);
SAME_HTP_CALL(add_op, graphAddNode);
SAME_HTP_CALL(finalize, graphFinalize);
SAME_HTP_CALL(find_graph, graphRetrieve);
SAME_HTP_CALL(execute, graphExecute);
SAME_HTP_CALL(add_tensor, tensorCreateGraphTensor);
SAME_HTP_CALL(create_log, logCreate);
SAME_HTP_CALL(free_log, logFree);
SAME_HTP_CALL(create_profile, profileCreate);
SAME_HTP_CALL(list_events, profileGetEvents);
SAME_HTP_CALL(read_event, profileGetEventData);
SAME_HTP_CALL(free_profile, profileFree);
SAME_HTP_CALL(clock_calls, deviceGetInfrastructure);
SAME_HTP_CALL(create_device, deviceCreate);
SAME_HTP_CALL(free_device, deviceFree);
SAME_HTP_CALL(create_signal, signalCreate);
SAME_HTP_CALL(raise_signal, signalTrigger);
SAME_HTP_CALL(free_signal, signalFree);
SAME_HTP_CALL(describe, errorGetMessage);
SAME_HTP_CALL(load_context_with_callbacks, contextCreateFromBinaryWithCallback);

SAME_SIZE(Tensor, Qnn_Tensor_t);
SAME_FIELD(Tensor, id, Qnn_Tensor_t, v1.id);
SAME_FIELD(Tensor, name, Qnn_Tensor_t, v1.name);
SAME_FIELD(Tensor, use, Qnn_Tensor_t, v1.type);
SAME_FIELD(Tensor, element, Qnn_Tensor_t, v1.dataType);
SAME_FIELD(Tensor, encoding, Qnn_Tensor_t, v1.quantizeParams);
SAME_FIELD(Tensor, encoding.whole.offset, Qnn_Tensor_t, v1.quantizeParams.scaleOffsetEncoding.offset);
SAME_FIELD(Tensor, encoding.along, Qnn_Tensor_t, v1.quantizeParams.axisScaleOffsetEncoding);
SAME_FIELD(Tensor, rank, Qnn_Tensor_t, v1.rank);
SAME_FIELD(Tensor, sizes, Qnn_Tensor_t, v1.dimensions);
SAME_FIELD(Tensor, sizes, Qnn_Tensor_t, v2.dimensions);
SAME_FIELD(Tensor, data, Qnn_Tensor_t, v1.clientBuf.data);
SAME_FIELD(Tensor, bytes, Qnn_Tensor_t, v1.clientBuf.dataSize);
SAME_NUMBER(kInput, QNN_TENSOR_TYPE_APP_WRITE);
SAME_NUMBER(kOutput, QNN_TENSOR_TYPE_APP_READ);
SAME_NUMBER(kInner, QNN_TENSOR_TYPE_NATIVE);
SAME_NUMBER(kConstant, QNN_TENSOR_TYPE_STATIC);
SAME_NUMBER(kSigned + 0x64, QNN_DATATYPE_INT_64);
SAME_NUMBER(kUnsigned + 0x32, QNN_DATATYPE_UINT_32);
SAME_NUMBER(kFloat + 0x16, QNN_DATATYPE_FLOAT_16);
SAME_NUMBER(kSignedFixed + 0x08, QNN_DATATYPE_SFIXED_POINT_8);
SAME_NUMBER(kUnsignedFixed + 0x16, QNN_DATATYPE_UFIXED_POINT_16);
SAME_NUMBER(kBoolean + 0x08, QNN_DATATYPE_BOOL_8);

SAME_SIZE(Parameter, Qnn_Param_t);
SAME_FIELD(Parameter, scalar, Qnn_Param_t, scalarParam);
SAME_FIELD(Parameter, tensor, Qnn_Param_t, tensorParam);
SAME_FIELD(Op, type, Qnn_OpConfig_t, v1.typeName);
SAME_FIELD(Op, parameters, Qnn_OpConfig_t, v1.params);
SAME_FIELD(Op, inputs, Qnn_OpConfig_t, v1.inputTensors);
SAME_FIELD(Op, outputs, Qnn_OpConfig_t, v1.outputTensors);

SAME_SETTING(QnnDevice_Config_t, customConfig);
SAME_SETTING(QnnContext_Config_t, priority);
SAME_SETTING(QnnGraph_Config_t, customConfig);
SAME_SETTING(QnnHtpDevice_CustomConfig_t, socModel);
SAME_SETTING(QnnHtpContext_CustomConfig_t, weightSharingEnabled);
SAME_SETTING(QnnHtpGraph_CustomConfig_t, vtcmSizeInMB);
SAME_NUMBER(kContextPriority, QNN_CONTEXT_CONFIG_OPTION_PRIORITY);
SAME_NUMBER(kSignalAborts, QNN_SIGNAL_CONFIG_OPTION_ABORT);
SAME_NUMBER(kHtpDeviceSoc, QNN_HTP_DEVICE_CONFIG_OPTION_SOC);
SAME_NUMBER(kHtpContextSharesWeights, QNN_HTP_CONTEXT_CONFIG_OPTION_WEIGHT_SHARING_ENABLED);
SAME_NUMBER(kHtpGraphPrecision, QNN_HTP_GRAPH_CONFIG_OPTION_PRECISION);
SAME_NUMBER(kHtpGraphVtcm, QNN_HTP_GRAPH_CONFIG_OPTION_VTCM_SIZE);
SAME_NUMBER(kHalfPrecision, QNN_PRECISION_FLOAT16);
SAME_NUMBER(kPriorities[0], QNN_PRIORITY_LOW);
SAME_NUMBER(kPriorities[1], QNN_PRIORITY_NORMAL);
SAME_NUMBER(kPriorities[2], QNN_PRIORITY_NORMAL_HIGH);
SAME_NUMBER(kPriorities[3], QNN_PRIORITY_HIGH);

using PowerConfig = QnnHtpPerfInfrastructure_PowerConfig_t;
SAME_NUMBER(ClockVote{}.key, QNN_HTP_PERF_INFRASTRUCTURE_POWER_CONFIGOPTION_DCVS_V3);
SAME_NUMBER(ClockVote{}.policy, QNN_HTP_PERF_INFRASTRUCTURE_POWERMODE_PERFORMANCE_MODE);
SAME_FIELD(ClockVote, voter, PowerConfig, dcvsV3Config.contextId);
SAME_FIELD(ClockVote, scaling, PowerConfig, dcvsV3Config.dcvsEnable);
SAME_FIELD(ClockVote, policy, PowerConfig, dcvsV3Config.powerMode);
SAME_FIELD(ClockVote, wake_microseconds, PowerConfig, dcvsV3Config.sleepLatency);
SAME_FIELD(ClockVote, bus.target, PowerConfig, dcvsV3Config.busVoltageCornerTarget);
SAME_FIELD(ClockVote, core.most, PowerConfig, dcvsV3Config.coreVoltageCornerMax);
SAME_NUMBER(kLowVoltage, DCVS_VOLTAGE_VCORNER_SVS);
SAME_NUMBER(kRaisedVoltage, DCVS_VOLTAGE_VCORNER_NOM_PLUS);
SAME_NUMBER(kTurboVoltage, DCVS_VOLTAGE_VCORNER_TURBO);
SAME_NUMBER(kTopVoltage, DCVS_VOLTAGE_VCORNER_MAX_VOLTAGE_CORNER);
SAME_CALL(ClockCalls, create_voter, QnnHtpDevice_Infrastructure_t, perfInfra.createPowerConfigId);
SAME_CALL(ClockCalls, free_voter, QnnHtpDevice_Infrastructure_t, perfInfra.destroyPowerConfigId);
SAME_CALL(ClockCalls, vote, QnnHtpDevice_Infrastructure_t, perfInfra.setPowerConfig);

SAME_SIZE(Event, QnnProfile_EventData_t);
SAME_FIELD(Event, value, QnnProfile_EventData_t, value);
SAME_NUMBER(Event::kWholeRun, QNN_PROFILE_EVENTTYPE_EXECUTE);

SAME_NUMBER(WeightCallbacks{}.kind, QNN_CONTEXT_CALLBACK_DMA_BUFFER);
SAME_NUMBER(WeightCallbacks{}.version, QNN_CONTEXT_CALLBACK_DMA_BUFFER_VERSION_1);
SAME_FIELD(WeightCallbacks, version, Qnn_ContextBinaryCallback_t, dmaBufferCallback.version);
SAME_CALL(WeightCallbacks, provide, Qnn_ContextBinaryCallback_t, dmaBufferCallback.v1.dataProvide);
SAME_CALL(WeightCallbacks, release, Qnn_ContextBinaryCallback_t, dmaBufferCallback.v1.dataRelease);
SAME_FIELD(WeightCallbacks, user, Qnn_ContextBinaryCallback_t, dmaBufferCallback.v1.notifyParam);
SAME_FIELD(WeightRequest, offset, Qnn_ContextBinaryDataRequest_t, offset);
SAME_FIELD(WeightRequest, bytes, Qnn_ContextBinaryDataRequest_t, size);
SAME_FIELD(WeightRequest, for_npu, Qnn_ContextBinaryDataRequest_t, isBackendMappingNeeded);
SAME_FIELD(WeightReply, buffer.descriptor, Qnn_ContextBinaryDmaDataResponse_t, dmaBuffer.fd);
SAME_FIELD(WeightReply, buffer.data, Qnn_ContextBinaryDmaDataResponse_t, dmaBuffer.data);
SAME_FIELD(WeightReply, start, Qnn_ContextBinaryDmaDataResponse_t, dataStartOffset);
SAME_FIELD(WeightReply, bytes, Qnn_ContextBinaryDmaDataResponse_t, alignedSize);
SAME_FIELD(WeightReturn, buffer, Qnn_ContextBinaryDmaDataMem_t, dmaBuffer);

SAME_FIELD(SystemProvider, version, QnnSystemInterface_t, systemApiVersion);
SAME_PLACE(SystemProvider, calls, QnnSystemInterface_t, QNN_SYSTEM_INTERFACE_VER_NAME);
SAME_CALL(SystemCalls, create_reader, QNN_SYSTEM_INTERFACE_VER_TYPE, systemContextCreate);
SAME_CALL(SystemCalls, read_contents, QNN_SYSTEM_INTERFACE_VER_TYPE, systemContextGetBinaryInfo);
SAME_CALL(SystemCalls, free_reader, QNN_SYSTEM_INTERFACE_VER_TYPE, systemContextFree);
SAME_FIELD(Contents, build_id, QnnSystemContext_BinaryInfo_t, contextBinaryInfoV3.buildId);
SAME_FIELD(Contents, graph_count, QnnSystemContext_BinaryInfo_t, contextBinaryInfoV3.numGraphs);
SAME_FIELD(Contents, graphs, QnnSystemContext_BinaryInfo_t, contextBinaryInfoV3.graphs);
SAME_FIELD(Contents, soc_model, QnnSystemContext_BinaryInfo_t, contextBinaryInfoV3.socModel);
SAME_SIZE(GraphEntry, QnnSystemContext_GraphInfo_t);
SAME_FIELD(GraphEntry, inputs, QnnSystemContext_GraphInfo_t, graphInfoV3.graphInputs);
SAME_FIELD(GraphEntry, outputs, QnnSystemContext_GraphInfo_t, graphInfoV3.graphOutputs);

}  // namespace
}  // namespace sprat::qnn::abi
