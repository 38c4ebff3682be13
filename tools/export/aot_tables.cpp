#include "tools/export/aot_tables.hpp"

#include "base/text.hpp"

namespace aortc::aot {
namespace {

struct TableText {
  const char* name;
  bool mandatory;
  // The columns after UID, each as NAME, NAME:FORMAT or NAME:FORMAT:UNIT.
  std::string_view columns;
};

constexpr TableText kTables[] = {
    {"AOT_TIME", true, "TIMESTAMPS:list:s FRAME_NUMBERS:list:count"},
    {"AOT_ATMOSPHERIC_PARAMETERS", true,
     "WAVELENGTH:number:m TIME_UID R0:list:m SEEING:list:arcsec TAU0:list:s THETA0:list:rad "
     "LAYERS_REL_WEIGHT LAYERS_HEIGHT LAYERS_LO LAYERS_WIND_SPEED LAYERS_WIND_DIRECTION "
     "TRANSFORMATION_MATRIX"},
    {"AOT_ABERRATIONS", true, "MODES COEFFICIENTS X_OFFSETS:list:rad Y_OFFSETS:list:rad"},
    {"AOT_TELESCOPES", true,
     "TYPE LATITUDE:number:deg LONGITUDE:number:deg ELEVATION:number:deg AZIMUTH:number:deg "
     "PARALLACTIC:number:deg PUPIL_MASK PUPIL_ANGLE:number:rad ENCLOSING_D:number:m INSCRIBED_D:number:m "
     "OBSTRUCTION_D:number:m SEGMENT_TYPE SEGMENT_SIZE:number:m SEGMENTS_X:list:m SEGMENTS_Y:list:m "
     "TRANSFORMATION_MATRIX ABERRATION_UID"},
    {"AOT_SOURCES", true,
     "TYPE RIGHT_ASCENSION:number:deg DECLINATION:number:deg ELEVATION_OFFSET:number:deg "
     "AZIMUTH_OFFSET:number:deg FWHM:number:rad"},
    {"AOT_DETECTORS", true,
     "TYPE SAMPLING_TECHNIQUE SHUTTER_TYPE FLAT_FIELD READOUT_NOISE:number:electron*s^-1*pix^-1 "
     "PIXEL_INTENSITIES FIELD_CENTRE_X:number:pix FIELD_CENTRE_Y:number:pix INTEGRATION_TIME:number:s "
     "COADDS:integer:count DARK WEIGHT_MAP QUANTUM_EFFICIENCY:number PIXEL_SCALE:number:rad*pix^-1 "
     "BINNING:integer:count BANDWIDTH:number:m TRANSMISSION_WAVELENGTH:list:m TRANSMISSION:list "
     "SKY_BACKGROUND GAIN:number:electron EXCESS_NOISE:number:electron FILTER BAD_PIXEL_MAP "
     "DYNAMIC_RANGE:number:dB READOUT_RATE:number:pix*s^-1 FRAME_RATE:number:frame*s^-1 "
     "TRANSFORMATION_MATRIX"},
    {"AOT_SCORING_CAMERAS", true,
     "PUPIL_MASK WAVELENGTH:number:m TRANSFORMATION_MATRIX DETECTOR_UID ABERRATION_UID"},
    {"AOT_WAVEFRONT_SENSORS", true,
     "TYPE SOURCE_UID DIMENSIONS:integer:count N_VALID_SUBAPERTURES:integer:count MEASUREMENTS "
     "REF_MEASUREMENTS SUBAPERTURE_MASK MASK_X_OFFSETS:list:pix MASK_Y_OFFSETS:list:pix "
     "SUBAPERTURE_SIZE:number:pix SUBAPERTURE_INTENSITIES WAVELENGTH:number:m OPTICAL_GAIN "
     "TRANSFORMATION_MATRIX DETECTOR_UID ABERRATION_UID NCPA_UID"},
    {"AOT_WAVEFRONT_SENSORS_SHACK_HARTMANN", false, "CENTROIDING_ALGORITHM CENTROID_GAINS SPOT_FWHM"},
    {"AOT_WAVEFRONT_SENSORS_PYRAMID", false, "N_SIDES:integer:count MODULATION:number:m"},
    {"AOT_WAVEFRONT_CORRECTORS", true,
     "TYPE TELESCOPE_UID N_VALID_ACTUATORS:integer:count PUPIL_MASK TFZ_NUM:list TFZ_DEN:list "
     "TRANSFORMATION_MATRIX ABERRATION_UID"},
    {"AOT_WAVEFRONT_CORRECTORS_DM", false,
     "ACTUATORS_X:list:m ACTUATORS_Y:list:m INFLUENCE_FUNCTION STROKE:number:m"},
    {"AOT_LOOPS", true,
     "TYPE COMMANDED_UID TIME_UID STATUS COMMANDS REF_COMMANDS FRAMERATE:number:Hz DELAY:number:frame "
     "TIME_FILTER_NUM TIME_FILTER_DEN"},
    {"AOT_LOOPS_CONTROL", false,
     "INPUT_SENSOR_UID MODES MODAL_COEFFICIENTS CONTROL_MATRIX MEASUREMENTS_TO_MODES MODES_TO_COMMANDS "
     "INTERACTION_MATRIX COMMANDS_TO_MODES MODES_TO_MEASUREMENTS RESIDUAL_COMMANDS"},
    {"AOT_LOOPS_OFFLOAD", false, "INPUT_CORRECTOR_UID OFFLOAD_MATRIX"},
};

Column column_from(std::string_view text) {
  std::vector<std::string_view> parts = split(text, ':');
  parts.resize(3);
  const Format format = parts[1] == "integer"  ? Format::integer
                        : parts[1] == "number" ? Format::number
                        : parts[1] == "list"   ? Format::list
                                               : Format::text;
  return {std::string(parts[0]), format, std::string(parts[2])};
}

}  // namespace

std::vector<Table> tables() {
  std::vector<Table> all;
  for (const auto& [name, mandatory, columns] : kTables) {
    Table& table = all.emplace_back(Table{name, mandatory, {{"UID"}}});
    for (const std::string_view text : split(columns, ' ')) table.columns.push_back(column_from(text));
  }
  return all;
}

}  // namespace aortc::aot
