# transport/genicam/device is implemented by transport/genicam/aravis, or else by transport/genicam/without_aravis.
aortc_library(transport/genicam/gvsp USES transport/common)
aortc_library(transport/genicam/device USES base)
aortc_library(transport/genicam/without_aravis USES transport/genicam/device)
aortc_library(transport/genicam/aravis ONLY_IF aravis_FOUND USES transport/genicam/device LINKS PkgConfig::aravis)
set(devices aortc_transport_genicam_without_aravis)
if(aravis_FOUND)
  set(devices aortc_transport_genicam_aravis)
endif()
aortc_library(transport/genicam USES transport/link transport/genicam/gvsp transport/genicam/device
              LINKS ${devices})
