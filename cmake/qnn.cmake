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
