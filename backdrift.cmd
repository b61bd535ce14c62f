@echo off
rem Runs Backdrift's command line on Windows, on JDK 25 or later. BACKDRIFT_OPTS adds JVM options.
setlocal DisableDelayedExpansion

set "jar=%~dp0lib\backdrift.jar"
if not exist "%jar%" (
  echo backdrift: this launcher belongs in the unpacked archive; see docs\platforms.md 1>&2
  exit /b 1
)

set "java=java.exe"
if defined JAVA_HOME set "java=%JAVA_HOME:"=%\bin\java.exe"
set "version=0"
for /f "usebackq tokens=2 delims=.-+ " %%V in (`call "%java%" --full-version`) do set "version=%%V"
if %version% LSS 25 (
  echo backdrift: install JDK 25 or later, and set JAVA_HOME or the PATH to it 1>&2
  exit /b 1
)

rem The options are those of the launcher for Linux and macOS, which explains them.
set "options=--add-modules jdk.incubator.vector -XX:+UseSerialGC -Xms40m -Xmn24m -XX:-UsePerfData"
set "options=%options% -Xlog:disable -Xlog:all=warning,cds=off,aot=off:stderr"
set ORT_DISABLE_TELEMETRY=1
"%java%" %options% %BACKDRIFT_OPTS% -jar "%jar%" %*
exit /b %ERRORLEVEL%
