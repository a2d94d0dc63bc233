from .orchestration.flows import analyze_flow as analyze_flow
from .orchestration.flows import assign_flow as assign_flow
from .orchestration.flows import design_flow as design_flow
from .orchestration.flows import enrol_flow as enrol_flow
from .orchestration.flows import ingest_flow as ingest_flow
from .orchestration.flows import power_flow as power_flow
from .orchestration.flows import run_flow as run_flow
from .reproduction import reproduce as reproduce
