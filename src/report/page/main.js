// The build joins the modules into one script without their imports, so a name at the top level of
// one must not be used in another. This one comes last.
import {showCoverage} from "./coverage.js";
import {showFindings} from "./findings.js";
import {showKernels} from "./kernels.js";
import {showSummary} from "./summary.js";
import {showSizes} from "./treemap.js";

showSummary();
showCoverage();
showSizes();
showKernels();
showFindings();
