# A switch is AUTO (use it if it is found), ON (fail without it) or OFF.

set(STOKER_SWITCHES AUTO CACHE STRING "What each switch is at first. OFF builds with no optional library")

macro(stoker_switch name description)
  set(STOKER_${name} ${STOKER_SWITCHES} CACHE STRING "${description}: AUTO, ON or OFF")
  set_property(CACHE STOKER_${name} PROPERTY STRINGS AUTO ON OFF)
endmacro()

# Sets STOKER_HAS_<name> from the switch and from `found`, the name of a variable.
function(stoker_settle name found missing)
  set(has OFF)
  if(STOKER_${name} AND ${found})
    set(has ON)
  elseif(STOKER_${name} AND NOT STOKER_${name} STREQUAL "AUTO")
    message(FATAL_ERROR "${name}=1 cannot be met: ${missing}")
  endif()
  message(STATUS "Stoker: ${name} ${has}")
  set(STOKER_HAS_${name} ${has} PARENT_SCOPE)
endfunction()
