<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.backdrift</groupId>
    <artifactId>backdrift-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>backdrift-kernel</artifactId>
  <description>Gaussian noise and the fused step</description>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <!-- The tests count allocations through jdk.management, which the module does not read. -->
              <useModulePath>false</useModulePath>
              <compilerArgs combine.children="append">
                <arg>--add-modules=jdk.incubator.vector</arg>
              </compilerArgs>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
