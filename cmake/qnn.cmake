# sprat_find_qnn(VARIABLE): the folder of QNN's libraries in the onnxruntime-qnn wheel, or empty. Only tests
# need it, since sprat itself looks for them at run time.
function(sprat_find_qnn variable)
  set(${variable} "${SPRAT_QNN_FOLDER}" PARENT_SCOPE)
  if(SPRAT_QNN_FOLDER)
    return()
  endif()
  foreach(python ${Python_EXECUTABLE} "${PROJECT_SOURCE_DIR}/.venv/bin/python")
    execute_process(COMMAND "${python}" -c "import onnxruntime_qnn as q; print(q.__path__[0], end='')"
      OUTPUT_VARIABLE folder RESULT_VARIABLE status ERROR_QUIET)
    if(status EQUAL 0)
      set(${variable} "${folder}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

if(SPRAT_QNN_SDK)
  if(NOT EXISTS "${SPRAT_QNN_SDK}/include/QNN/QnnInterface.h")
    message(FATAL_ERROR "SPRAT_QNN_SDK: there is no ${SPRAT_QNN_SDK}/include/QNN/QnnInterface.h; "
      "name the root of a QAIRT SDK, or leave the option empty")
  endif()
  add_library(qnn_sdk_check OBJECT "${CMAKE_CURRENT_LIST_DIR}/qnn_sdk_check.cpp")
  target_include_directories(qnn_sdk_check PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_include_directories(qnn_sdk_check SYSTEM PRIVATE "${SPRAT_QNN_SDK}/include/QNN")
endif()
