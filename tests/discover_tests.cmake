# zemem_discover_tests(TARGET LABEL [OPTION...]) is gtest_discover_tests with labels. A test gets LABEL, or
# LABEL-threads if it should also run under ThreadSanitizer, where `ctest -L threads` chooses it. That is a test with
# "Threads" in its name, or with one of these comments on the line before its TEST:
#
#   // Test label: threads
#   // Suite label: threads
function(zemem_discover_tests target label)
  set(patterns *Threads*)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(READ ${source} text)
    string(REGEX MATCHALL "// (Test|Suite) label: threads\n[^\n{;]*" marks "${text}")
    foreach(mark IN LISTS marks)
      if(NOT mark MATCHES "// ([A-Za-z]+) [^\n]*\nTEST[_FP]*\\(([A-Za-z0-9_]+), *([A-Za-z0-9_]*)")
        message(FATAL_ERROR "In ${source}, a label is not on the line before a TEST:\n${mark}")
      endif()
      set(name ${CMAKE_MATCH_2}.${CMAKE_MATCH_3})
      if(CMAKE_MATCH_1 STREQUAL Suite)
        set(name ${CMAKE_MATCH_2}.*)
      endif()
      # The second form is that of a test with parameters.
      list(APPEND patterns ${name} */${name}/*)
    endforeach()
  endforeach()
  list(JOIN patterns : filter)
  set(options DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 ${ARGN})
  gtest_discover_tests(${target} TEST_FILTER ${filter} ${options} PROPERTIES LABELS ${label}-threads)
  gtest_discover_tests(${target} TEST_FILTER -${filter} ${options} PROPERTIES LABELS ${label})
endfunction()
